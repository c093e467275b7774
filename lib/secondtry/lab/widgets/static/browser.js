// Draws Browsing.view().
function browser(send) {
  const inner = editor(send);
  const controls = {};
  const filter = (name, control) => {
    control.addEventListener("change", () => send({ action: "filter", name, value: control.value }));
    return (controls[name] = control);
  };
  const step = (by) => send({ action: "step", by });
  const go = () => {
    // The kernel sends nothing if the episode stays the same, so the box is put right here.
    place.value = Math.min(Math.max(Math.trunc(Number(place.value)), 1), Number(place.max));
    send({ action: "go", to: Number(place.value) });
  };
  const place = h("input", { type: "number", min: 1, "aria-label": "Episode", onchange: go });
  const rendered = h("input", { type: "checkbox", onchange: () => send({ action: "rendered", value: rendered.checked }) });
  const count = h("span", { class: "st-grow", role: "status" });
  const tally = h("p", { class: "st-tally" });
  const words = () => h("input", { type: "text", size: 22, placeholder: "type, and press Enter" });
  const search = labelled("Question or id contains", filter("problem", words()));
  const told = labelled("A message contains", filter("message", words()));
  const [filters, episodes, asking] = [h("div", { class: "st-filters" }), h("div"), h("div", { class: "st-row" })];
  const editing = h("h3", { class: "st-grow" });
  const previous = button("Previous", () => step(-1));
  const notice = noticeBox();
  const onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by || list.hidden || event.altKey || event.shiftKey || event.target.matches("input, select")) return;
    event.preventDefault();
    step(by);
  };
  const list = h("div", {}, h("div", { class: "st-row" }, filters, search, told), tally,
    h("div", { class: "st-row st-steps" }, previous, button("Next", () => step(1)), place, count,
      h("label", {}, rendered, "Render mathematics and code")),
    asking, episodes);
  const correction = h("div", {},
    h("div", { class: "st-row" }, editing, button("Back to the episodes", () => send({ action: "close" }))), inner.element);
  const element = h("div", { tabindex: -1, onkeydown }, notice, list, correction);

  // The only HTML that is inserted: browsing.py has escaped it.
  const prose = (html) => Object.assign(h("div", { class: "st-text" }), { innerHTML: html });
  const block = (kind, title, ...body) => h("div", { class: `st-block st-${kind}` }, h("strong", {}, title), body);

  const attempt = (episode, { number, status, handed_over, feedback, withheld, edit, response, evidence, correctable }) => [
    h("div", {},
      feedback && block("feedback", "Feedback", prose(feedback)),
      withheld && block("feedback", "Withheld from the model", h("div", { class: "st-muted" }, prose(withheld))),
      edit.length > 0 && block("feedback", "Edit", h("div", { class: "st-text" }, marked(edit)))),
    block(status === "correct" ? "correct" : "failed", `Attempt ${number}: ${status}${handed_over ? " (the answer was handed over)" : ""}`,
      prose(response),
      evidence && h("div", { class: "st-muted st-text" }, evidence),
      correctable && button("Correct it myself", () => send({ action: "correct", episode, attempt: number }))),
  ];

  const drawEpisodes = whenChanged((columns) => {
    const [first] = columns;
    if (!first) return fill(episodes, h("p", {}, "No episode passes these filters."));
    // The columns share their rows: two for the heading, two for each attempt, and one for the rest.
    const style = `grid-row: span ${3 + 2 * Math.max(...columns.map(({ attempts = [] }) => attempts.length))}`;
    fill(episodes,
      block("problem", first.problem, prose(first.question ?? ""),
        first.answer && h("div", { class: "st-muted st-text" }, `Reference answer: ${first.answer}`)),
      h("div", { class: "st-columns" }, columns.map(({ episode, title, meaning, note, rest, attempts = [] }) =>
        h("section", { style }, h("h4", {}, title), h("div", {}, h("p", { class: "st-muted" }, meaning), note && h("p", {}, note)),
          attempts.map((one) => attempt(episode, one)), h("p", { class: "st-muted" }, rest)))));
  });

  // One list narrows the next, so they are drawn again, and the one in use gets the focus back.
  const drawFilters = whenChanged((all) => {
    const inUse = all.find(({ name }) => controls[name] === document.activeElement);
    fill(filters, all.map(({ name, label, choices }) => labelled(label, filter(name, h("select", {}, options(choices))))));
    controls[inUse?.name]?.focus();
  });

  const drawAsking = whenChanged((need) => {
    const model = h("input", { type: "text", size: 50, placeholder: "hf:ORG/NAME or NAME@http://host:port/v1" });
    const open = () => send({ action: "correct", ...need, model: model.value });
    model.addEventListener("keydown", (event) => event.key === "Enter" && open());
    fill(asking, need && [labelled(`Which model continues for ${need.student}?`, model), button("Open the editor", open)]);
    if (need) model.focus();
  });

  function update(view) {
    const hadFocus = element.contains(document.activeElement);
    const switched = list.hidden !== Boolean(view.editor);
    drawFilters(view.filters);
    for (const [name, control] of Object.entries(controls)) {
      if (control.type !== "text" || control !== document.activeElement) control.value = view.chosen[name];
    }
    [place.value, place.max] = [view.place, view.matches];
    count.textContent = `of ${view.matches.toLocaleString("en")} ${view.matches === 1 ? "episode" : "episodes"}`;
    tally.textContent = view.tally;
    rendered.checked = view.rendered;
    drawEpisodes(view.columns);
    drawAsking(view.needs_model);
    list.hidden = Boolean(view.editor);
    correction.hidden = !view.editor;
    editing.textContent = view.editing;
    if (view.editor) inner.update(view.editor);
    notice.textContent = view.notice;
    if (hadFocus && switched) (view.editor ? inner.element : previous).focus();
  }

  return { element, update, stream: inner.stream };
}
