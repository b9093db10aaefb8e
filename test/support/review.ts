import { call } from "./model-server/index.ts";
import { project } from "./phi.ts";

export const numbered = (count, name = "line") =>
  Array.from({ length: count }, (_, i) => `${name} ${i + 1}\n`).join("");
export const finding = (more = {}) => ({
  path: "a.txt",
  line: 20,
  severity: "warning",
  title: "Wrong",
  body: "It breaks.",
  ...more,
});
export const answer = (...findings) => call("respond_json", { summary: "Looked.", findings });

/** A project on a branch `topic` that changes line 20 of a.txt, so that the diff shows lines 17 to 23. */
export async function branch(server, files = {}, changes = {}) {
  const box = project({ "a.txt": numbered(40), ...files }, server.env());
  box.commit();
  box.write("a.txt", numbered(40).replace("line 20", "changed"));
  for (const [name, content] of Object.entries(changes)) box.write(name, content);
  await box.shell("git switch -qc topic && git add -A && git commit -qm change");
  return box;
}
