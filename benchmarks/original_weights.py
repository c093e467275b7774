"""Is an `hf:` model its original weights? Greedy replies, beside those of transformers' own `generate`.

python benchmarks/original_weights.py [ORG/NAME ...] [--problems N]
"""

import argparse
import tempfile

import torch
from measuring import print_table
from transformers import AutoModelForCausalLM, AutoTokenizer

import secondtry as st

MODELS = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")]
MAX_TOKENS = 100


def original_replies(name: str, chats: list[list[dict[str, str]]]) -> list[str]:
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompts = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
    )
    tokens = model.generate(**prompts, do_sample=False, max_new_tokens=MAX_TOKENS)
    return list(tokenizer.batch_decode(tokens[:, prompts["input_ids"].shape[1] :], skip_special_tokens=True))


def compare(name: str, n_problems: int) -> list[object]:
    student = st.Student(f"hf:{name}#device=cpu", st.Sampling(0, 1, MAX_TOKENS), worked_example=True)
    task = st.open_task("arithmetic", seed=1000)
    with tempfile.TemporaryDirectory() as folder:
        experiment = st.Experiment(task, [student], [st.preset("resample")], n_problems, attempts=1)
        ours = st.generate(experiment, folder).messages()
    theirs = original_replies(name, ours["messages"].to_list())
    same = sum(one.strip() == other.strip() for one, other in zip(ours["response"], theirs, strict=True))
    return [name, f"{same} of {n_problems}", ours["student_output_tokens"].sum()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS, metavar="ORG/NAME")
    parser.add_argument("--problems", type=int, default=8)
    arguments = parser.parse_args()
    rows = [compare(name, arguments.problems) for name in arguments.models]
    print_table(["Model", "Replies that are the same to the letter", "Tokens"], rows)


if __name__ == "__main__":
    main()
