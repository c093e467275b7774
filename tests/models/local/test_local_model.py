import asyncio
import gc
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch", reason="needs the local extra")
transformers = pytest.importorskip("transformers", reason="needs the local extra")

import secondtry as st  # noqa: E402
from secondtry.base.errors import SecondtryError  # noqa: E402
from secondtry.models import Message, Request, Sampling, open_model  # noqa: E402
from secondtry.models.continuation import probe_continuation  # noqa: E402
from secondtry.models.local import engines, loading  # noqa: E402
from secondtry.models.local.packed import PackedModel, Piece  # noqa: E402
from tiny_model import TEMPLATE, save_tiny_model  # noqa: E402

GREEDY = Sampling(temperature=0, max_tokens=12)
EXAMPLE = "A pond has 9 ducks. Then 4 fly away, which leaves 5. "
needs_x86 = pytest.mark.skipif(
    "fbgemm" not in torch.backends.quantized.supported_engines, reason="int8 needs an x86 processor"
)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def steps(monkeypatch):
    """The number of tokens in each piece of each forward pass."""
    seen = []
    forward = PackedModel.forward

    def counting(self, pieces):
        seen.append([len(piece.tokens) for piece in pieces])
        return forward(self, pieces)

    monkeypatch.setattr(PackedModel, "forward", counting)
    return seen


def ask(text, sampling=GREEDY, seed=0, prefix=""):
    return Request((Message("user", text),), sampling, seed, prefix)


def using(model, work):
    async def session():
        try:
            await model.start()
            return await work(model)
        finally:
            await model.stop()

    return asyncio.run(session())


def answers(location, *rounds, device="cpu", **options):
    async def work(model):
        return [reply for batch in rounds for reply in await asyncio.gather(*map(model.generate, batch))]

    return using(open_model(f"hf:{location}", device=device, **options), work)


def transformers_own(location, requests):
    tokenizer = transformers.AutoTokenizer.from_pretrained(location)
    model = transformers.AutoModelForCausalLM.from_pretrained(location, dtype=torch.float32)
    texts = []
    for request in requests:
        messages = [vars(message) for message in request.messages]
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        prompt = torch.tensor([tokenizer.encode(text + request.prefix, add_special_tokens=False)])
        output = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            max_new_tokens=request.sampling.max_tokens,
            repetition_penalty=request.sampling.repetition_penalty,
        )
        texts.append(tokenizer.decode(output[0, prompt.shape[1] :], skip_special_tokens=True))
    return texts


@pytest.mark.parametrize(
    ("architecture", "settings", "batched"),
    [
        ("llama", {}, True),
        ("mistral", {"sliding_window": 16}, True),
        ("gemma3_text", {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}, True),
        ("gemma2", {}, False),  # capped attention scores
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    ],
)
@on_each_device
def test_greedy_replies_are_those_of_transformers(tmp_path, capfd, device, architecture, settings, batched):
    save_tiny_model(tmp_path, architecture, **settings)
    requests = [
        ask(EXAMPLE * 6 + "longer than one step reads"),
        ask(EXAMPLE + "shares a start", prefix="So far,"),
        ask("short", replace(GREEDY, repetition_penalty=1.5, max_tokens=20)),
    ]
    expected = transformers_own(tmp_path, requests)
    capfd.readouterr()

    async def twice(model):
        assert isinstance(model._loaded().engine, engines.BatchingEngine) == batched
        return [reply for _ in range(2) for reply in await asyncio.gather(*map(model.generate, requests))]

    replies = using(open_model(f"hf:{tmp_path}", device=device, precision="float32"), twice)
    assert [reply.text for reply in replies] == expected * 2
    assert capfd.readouterr() == ("", "")


@on_each_device
def test_a_reply_depends_on_its_seed_and_not_on_the_batch_or_memory(folder, monkeypatch, device):
    def texts(requests, **options):
        return [
            reply.text for reply in answers(folder, requests, device=device, precision="float32", **options)
        ]

    requests = [ask(EXAMPLE * (1 + seed % 2), Sampling(max_tokens=10 + seed), seed) for seed in range(8)]
    together = texts(requests)
    assert len({text[:8] for text in together}) > 4
    assert texts(requests[::-1], batch_size=1, threads=1) == together[::-1]
    monkeypatch.setattr(engines, "FIRST_ROOM", 3)
    for cache_gb in (1e-9, 1e-4, 1):
        assert texts(requests, cache_gb=cache_gb) == together


@needs_gpu
def test_a_gpu_is_used_by_default_in_batches_and_given_back(tmp_path):
    save_tiny_model(tmp_path, initializer_range=0.05, hidden_size=1024, intermediate_size=4096, head_dim=128)
    original = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    tokens = list(range(40, 140))
    expected = original(torch.tensor([tokens])).logits[0, 89:]

    async def work(model):
        await asyncio.gather(*(model.generate(ask(EXAMPLE * n)) for n in range(1, 9)))
        packed = model._loaded().engine._model
        with torch.inference_mode():
            states = packed.new_states(128)
            pieces = [
                Piece(tokens[:90], 0, states),
                *(Piece([tokens[at]], at, states) for at in range(90, 100)),
            ]
            return torch.cat([packed.forward([piece]) for piece in pieces]), torch.cuda.memory_allocated()

    model = open_model(f"hf:{tmp_path}")
    got, held = using(model, work)
    assert model.identity()["precision"] == "bfloat16"
    assert (got - expected).norm() / expected.norm() < 0.05
    assert held - torch.cuda.memory_allocated() >= 2 * original.num_parameters()


def test_a_shared_start_is_read_once_even_by_simultaneous_requests(folder, steps):
    requests = [ask(EXAMPLE * 4 + str(n), replace(GREEDY, max_tokens=1)) for n in range(10)]
    replies = answers(folder, requests)
    assert sum(map(sum, steps)) < 0.25 * sum(reply.input_tokens for reply in replies)


def test_overflow_is_told_apart_from_the_token_limit(folder):
    (whole,) = answers(folder, [ask("hi")])
    assert (whole.finish, whole.output_tokens) == ("length", 12)
    requests = [ask("hi"), ask("hi", replace(GREEDY, max_tokens=5)), ask(EXAMPLE)]
    cut, fitting, too_long = answers(folder, requests, context_length=whole.input_tokens + 5)
    assert (cut.finish, cut.output_tokens) == ("overflow", 5)
    assert (fitting.finish, fitting.text) == ("length", cut.text)
    assert (too_long.finish, too_long.text, too_long.output_tokens) == ("overflow", "", 0)
    assert too_long.input_tokens > len(EXAMPLE)


def test_streamed_pieces_add_up_to_the_reply_and_the_end_token_is_no_part_of_it(folder):
    async def one(model, seed):
        pieces = []
        reply = await model.generate(ask("hi", Sampling(50, 1, 100), seed), pieces.append)
        assert "".join(pieces) == reply.text
        assert "</s>" not in reply.text
        assert reply.finish == "stop" or len(pieces) > 10
        return reply.finish

    async def work(model):
        return await asyncio.gather(*(one(model, seed) for seed in range(12)))

    assert set(using(open_model(f"hf:{folder}"), work)) == {"stop", "length"}


def test_reasoning_that_the_template_opens_never_shows(tmp_path):
    save_tiny_model(tmp_path, template=TEMPLATE.replace("<assistant>{%", "<assistant><think>{%"))
    thinking, continuing = answers(tmp_path, [ask("hi"), ask("hi", prefix="So ")])
    assert thinking.reasoning
    assert not thinking.text
    assert continuing.text
    assert (continuing.reasoning, continuing.prefix) == ("", "So")


def test_cancelling_takes_a_request_out_of_the_batch(folder, steps):
    async def work(model):
        begun = asyncio.Event()
        long = ask("hi", replace(GREEDY, max_tokens=900))
        task = asyncio.create_task(model.generate(long, lambda _: begun.set()))
        await begun.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await model.generate(ask("next"))

    using(open_model(f"hf:{folder}", threads=1), work)
    assert steps[-3:] == [[1]] * 3
    assert len(steps) < 900


def test_stop_frees_the_model_and_start_works_again(folder):
    model = open_model(f"hf:{folder}")
    first, second = (using(model, lambda model: model.generate(ask("hi"))) for _ in range(2))
    assert first.text == second.text
    gc.collect()
    assert not any(type(thing) is PackedModel for thing in gc.get_objects())
    assert not any(thread.name == "secondtry-lane" for thread in threading.enumerate())
    with pytest.raises(SecondtryError, match="not started"):
        asyncio.run(model.generate(ask("hi")))


def test_a_failing_step_reaches_its_caller_and_the_engine_lives_on(folder, monkeypatch):
    def exhausted(self, pieces):
        raise RuntimeError("out of memory")

    async def work(model):
        with monkeypatch.context() as patch:
            patch.setattr(PackedModel, "forward", exhausted)
            with pytest.raises(SecondtryError, match="out of memory"):
                await model.generate(ask("hi"))
        return await model.generate(ask("hi"))

    assert using(open_model(f"hf:{folder}"), work).output_tokens == 12


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "chat_template.jinja").unlink(), "no chat template"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "does not load"),
        (
            lambda folder: transformers.AutoModel.from_pretrained(folder).save_pretrained(folder),
            "lacks weights",
        ),
    ],
)
def test_a_damaged_folder_is_refused_in_one_line(tmp_path, damage, cause):
    damage(save_tiny_model(tmp_path))
    with pytest.raises(SecondtryError, match=cause) as refusal:
        answers(tmp_path)
    assert "\n" not in str(refusal.value)


def test_two_checkpoints_of_one_name_are_told_apart_by_a_label(tmp_path):
    base = save_tiny_model(tmp_path / "base" / "final")
    tuned = save_tiny_model(tmp_path / "tuned" / "final", "qwen2")

    def students_in_a_run(*specs):
        students = [st.Student(spec, GREEDY) for spec in specs]
        experiment = st.Experiment(st.open_task("arithmetic"), students, [st.preset("resample")], 1, 1)
        return st.generate(experiment, tmp_path / "run").episodes["student"].to_list()

    with pytest.raises(SecondtryError, match="#label="):
        students_in_a_run(f"hf:{base}", f"hf:{tuned}")
    assert students_in_a_run(f"hf:{base}", f"hf:{tuned}#label=tuned") == ["final", "final (tuned)"]


def test_a_context_beyond_the_models_window_is_refused(folder):
    with pytest.raises(SecondtryError, match="1024 or less"):
        answers(folder, context_length=1025)


def test_identity_holds_what_decides_replies_and_no_path(folder):
    model = open_model(f"hf:{folder}", device="cpu")
    identity = model.identity()
    assert folder.name not in str(identity)
    assert model.known_identity() == {
        "weights": identity["weights"],
        "context_length": None,
        "switches": None,
    }
    assert open_model(model.spec, device="cpu", threads=1, batch_size=2).identity() == identity
    assert identity.keys() == {"weights", "engine", "precision", "template", "context_length"}  # as recorded
    assert open_model(model.spec, precision="bfloat16").identity() != identity
    assert open_model(f"{model.spec}&thinking=false").identity() == identity | {
        "switches": {"thinking": False}
    }
    assert open_model(model.spec, device="cpu", context_length=99).identity() != identity


@needs_x86
@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("olmo2", {"num_key_value_heads": 4}),
        ("smollm3", {"no_rope_layer_interval": 2}),
        ("mistral", {"sliding_window": 4}),
    ],
)
def test_int8_predicts_nearly_what_the_original_weights_do(tmp_path, capfd, architecture, settings):
    save_tiny_model(tmp_path, architecture, initializer_range=0.1, **settings)
    tokens = list(range(40, 60))
    original = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    expected = original(torch.tensor([tokens])).logits[0, 9:]
    capfd.readouterr()

    async def work(model):
        packed = model._loaded().engine._model
        with torch.inference_mode():
            states = packed.new_states(33)
            pieces = [
                Piece(tokens[:10], 0, states),
                *(Piece([tokens[at]], at, states) for at in range(10, 20)),
            ]
            return torch.cat([packed.forward([piece]) for piece in pieces])

    got = using(open_model(f"hf:{tmp_path}#precision=int8"), work)
    assert 1e-3 < (got - expected).norm() / expected.norm() < 0.04
    assert capfd.readouterr() == ("", "")


@needs_x86
def test_int8_is_named_in_results_and_never_stands_in_for_the_original(folder, tmp_path):
    students = [st.Student(f"hf:{folder}#{option}", GREEDY) for option in ("precision=int8", "device=cpu")]
    for student, name in zip(students, (f"{folder.name} int8", folder.name), strict=True):
        experiment = st.Experiment(st.open_task("arithmetic"), [student], [st.preset("resample")], 1, 1)
        assert st.generate(experiment, tmp_path / "run").episodes["student"].to_list() == [name]
    assert [student.model.identity()["precision"] for student in students] == ["int8", "float32"]


def test_a_model_is_freed_before_the_next_one_loads(folder, tmp_path, monkeypatch):
    in_memory = []
    load = loading.load

    def counting(*arguments):
        in_memory.append(sum(type(thing) is PackedModel for thing in gc.get_objects()))
        return load(*arguments)

    monkeypatch.setattr(loading, "load", counting)
    gc.collect()
    other = save_tiny_model(tmp_path / "other", "qwen2")
    students = [st.Student(f"hf:{each}#device=cpu", GREEDY) for each in (folder, other)]
    experiment = st.Experiment(st.open_task("arithmetic"), students, [st.preset("resample")], 1, 1)
    st.generate(experiment, tmp_path / "run")
    assert in_memory == [0, 0]


def test_the_default_cache_does_not_grow_with_the_machine(folder, monkeypatch):
    async def budget(model):
        return model._loaded().engine._token_budget

    def tokens_with(memory):
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=memory))
        return using(open_model(f"hf:{folder}", device="cpu"), budget)

    assert tokens_with(2**20) < tokens_with(2**34) == tokens_with(2**40)


@pytest.mark.parametrize("few", [1, 4])
def test_a_draining_batch_gets_every_thread(folder, monkeypatch, few):
    # One far outlasts the rest, since a lane that waits for a busy core still counts its finished job.
    lengths = [*range(10, 32, 2), 200]
    requests = [ask(f"{n} {EXAMPLE}", replace(GREEDY, max_tokens=most)) for n, most in enumerate(lengths)]
    expected = [reply.text for reply in answers(folder, requests, threads=1)]
    seen = []
    step = engines.BatchingEngine._step

    def watching(self, batch):
        seen.append((len(batch), torch.get_num_threads()))
        step(self, batch)

    monkeypatch.setattr(engines.BatchingEngine, "_step", watching)
    monkeypatch.setattr(engines, "FEW", few)
    assert [reply.text for reply in answers(folder, requests, threads=2)] == expected
    assert max(jobs for jobs, threads in seen if threads == 1) <= 6  # no lane has more than its half
    assert max(jobs for jobs, threads in seen if threads == 2) <= few
    assert seen[-1] == (1, 2)


@pytest.mark.integration
def test_a_real_model_writes_what_transformers_does_cached_or_not():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    requests = [
        ask(EXAMPLE + "What if 2 more leave?"),
        ask(EXAMPLE + "What if 3 more land?", prefix="There would be 5 +"),
        ask("Reply with one word: what is the capital of France?"),
    ]

    async def work(model):
        await probe_continuation(model)
        return [reply for _ in range(2) for reply in await asyncio.gather(*map(model.generate, requests))]

    replies = using(open_model(f"hf:{name}", device="cpu"), work)
    assert [reply.text for reply in replies] == transformers_own(name, requests) * 2
