"""A whole experiment on an `hf:` model, beside bare batched CTranslate2 int8 on the prompts that it sent.

    pip install ctranslate2
    python benchmarks/local_engine.py [--model ORG/NAME] [--problems N] [--attempts K]

Ours is all of `generate`: scheduling, grading and storing. Loading and freeing either engine's weights, and
CTranslate2's conversion, are not timed. Tokens a CPU second is the figure to trust on a busy machine.
"""

import argparse
import math
import tempfile
import time
from dataclasses import dataclass

import polars as pl
from measuring import print_table
from transformers import AutoTokenizer

import secondtry as st
from secondtry.models.local import LocalModel

SAMPLING = st.Sampling(max_tokens=200)
Rounds = list[list[list[dict[str, str]]]]  # by attempt, the messages of each call


@dataclass
class Clock:
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def start(self) -> None:
        self.seconds -= time.perf_counter()
        self.cpu_seconds -= time.process_time()

    def stop(self) -> None:
        self.seconds += time.perf_counter()
        self.cpu_seconds += time.process_time()

    def row(self, engine: str, counts: list[int]) -> list[object]:
        figures = (self.seconds, sum(counts) / self.seconds, sum(counts) / self.cpu_seconds)
        return [engine, len(counts), sum(counts), *(f"{figure:.1f}" for figure in figures)]


def run_ours(name: str, n_problems: int, attempts: int, threads: int) -> tuple[list[object], Rounds]:
    clock = Clock()

    class LoadedOffTheClock(LocalModel):
        async def start(self) -> None:
            clock.stop()
            await super().start()
            clock.start()

        async def stop(self) -> None:
            clock.stop()
            await super().stop()
            clock.start()

    model = LoadedOffTheClock(f"hf:{name}", device="cpu", threads=threads)
    model.identity()  # imports torch, which the other engine is not charged for either
    conditions = [
        st.preset("resample"),
        st.preset("self_refinement"),
        st.Condition("rule", st.Rule(), st.Dialogue()),
    ]
    student = st.Student(model, SAMPLING, worked_example=True)
    experiment = st.Experiment(st.open_task("arithmetic"), [student], conditions, n_problems, attempts)
    with tempfile.TemporaryDirectory() as folder:
        clock.start()
        run = st.generate(experiment, folder)
        clock.stop()
        # A call that conditions share was made once.
        calls = run.calls().filter(pl.struct("seed", "messages").is_first_distinct())
    print(f"Prompts average {calls['input_tokens'].mean():.0f} tokens.\n")
    rounds = [part["messages"].to_list() for part in calls.sort("attempt").partition_by("attempt")]
    return clock.row("`hf:`, float32, the whole experiment", calls["output_tokens"].to_list()), rounds


def run_ctranslate2(name: str, rounds: Rounds, threads: int, batch_size: int) -> list[object]:
    """One replica a core. It inherits the allocator settings that the `hf:` engine made."""
    import ctranslate2

    tokenizer = AutoTokenizer.from_pretrained(name)

    def tokens(messages: list[dict[str, str]]) -> list[str]:
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return list(tokenizer.tokenize(text))

    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(name).convert(folder, quantization="int8", force=True)
        generator = ctranslate2.Generator(folder, compute_type="int8", inter_threads=threads, intra_threads=1)
    ctranslate2.set_random_seed(0)
    clock, counts = Clock(), []
    clock.start()
    for calls in rounds:
        results = generator.generate_batch(
            [tokens(messages) for messages in calls],
            max_batch_size=min(batch_size, math.ceil(len(calls) / threads)),
            max_length=SAMPLING.max_tokens,
            include_prompt_in_result=False,
            return_end_token=True,
            sampling_topk=50,  # spares it sorting the whole vocabulary for top-p
            sampling_topp=SAMPLING.top_p,
            sampling_temperature=SAMPLING.temperature,
        )
        counts += [len(result.sequences_ids[0]) for result in results]
    clock.stop()
    return clock.row(f"CTranslate2 {ctranslate2.__version__} int8, bare", counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--problems", type=int, default=12)
    parser.add_argument("--attempts", type=int, default=2)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--ctranslate2-batch", type=int, default=16, help="0 leaves CTranslate2 out")
    arguments = parser.parse_args()
    ours, rounds = run_ours(arguments.model, arguments.problems, arguments.attempts, arguments.threads)
    rows = [ours]
    if arguments.ctranslate2_batch:
        rows.append(run_ctranslate2(arguments.model, rounds, arguments.threads, arguments.ctranslate2_batch))
    print_table(["Engine", "Calls", "New tokens", "Seconds", "Tokens a second", "Tokens a CPU second"], rows)


if __name__ == "__main__":
    main()
