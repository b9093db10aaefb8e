import { expect, test } from "bun:test";
import { KEYS, openApp } from "../../support/app.ts";
import { repository, sh, write } from "../../support/jobs.ts";
import { modelServer } from "../../support/model-server/index.ts";
import { say } from "../../support/model-server/script.ts";
import { bash } from "../../support/safety.ts";
import { until } from "../../support/wait.ts";

test("/diff shows what the session has changed, and /undo takes back that and no edit of the user's", async () => {
  await using server = modelServer([
    bash("echo first >> a.txt"),
    say("One done."),
    write("new.txt", "second\n"),
    say("Two done."),
  ]);
  using box = await repository({ "a.txt": "a\n", "b.txt": "b\n" }, "", server.env());
  await using app = await openApp(box);
  const send = async (text, expected) => {
    await app.sees("Ask anything");
    app.send(text);
    await app.sees(expected);
  };
  await send("one", "One done.");
  await until(() => box.shell("ls ~/.phi/states/*/*/saved").then(({ exitCode }) => exitCode === 0));
  box.write("b.txt", "mine\n");
  await send("two", "Two done.");
  await send("/diff", /\+first[^]*\+\+\+ new.txt/);
  await send("/undo", "Take them back");
  app.press(KEYS.down, KEYS.enter);
  await app.sees("Undid session");
  expect(await sh(box, "git status --short")).toBe(" M b.txt\n");
});
