import { serve, tool, z } from "phi/extension";

let locked = true;

await serve({
  name: "guard",
  tools: [
    tool({
      name: "count_todos",
      description: "Count the TODO comments in the files that match a glob.",
      input: z.object({ glob: z.string() }),
      readOnly: true,
      async run({ glob }, phi) {
        let count = 0;
        for await (const path of new Bun.Glob(glob).scan({ cwd: phi.cwd, absolute: true })) {
          count += (await Bun.file(path).text()).split("TODO").length - 1;
        }
        return String(count);
      },
    }),
  ],
  commands: {
    unlock: {
      description: "Let the model edit lock files",
      run() {
        locked = false;
        return { notify: "Lock files may be edited." };
      },
    },
  },
  intercept: {
    tool_call: ({ toolName, input }) => ({
      block: locked && ["write", "edit"].includes(toolName) && String(input.path).endsWith(".lock"),
      reason: "Lock files are generated. Run the package manager instead.",
    }),
  },
});
