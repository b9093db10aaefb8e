/** What the model does in one run: it calls the shell once for each command, then answers. */
export interface Plan {
  commands?: string[];
  /** A regular expression for the last command's output, as it stands in the JSON of the last request. */
  lastOutput?: string;
  /** The length of the answer, in deltas of one word. */
  deltas?: number;
}

export interface Report {
  /** Side requests, such as for a title, offer no tools and are not counted. */
  requests: number;
  firstRequestBytes: number;
  sawLastOutput: boolean;
}

export interface BenchModel extends AsyncDisposable {
  /** Serves every protocol, chosen by path, to one agent at a time. */
  url: string;
  /** Starts a new run. */
  follow(plan: Plan): Promise<Report>;
  report(): Promise<Report>;
}

/** The answer's last word, by which a run shows that it read the stream to the end. */
export const LAST_WORD = "Finished.";

/** Starts a model that answers at once, in a process of its own. */
export async function startModel(): Promise<BenchModel> {
  const { promise: listening, resolve, reject } = Promise.withResolvers<string>();
  const child = Bun.spawn([process.execPath, `${import.meta.dir}/model-process.ts`], {
    env: {},
    ipc: resolve,
    onExit: () => reject(new Error("The scripted model did not start.")),
  });
  const url = await listening;
  const control = async (init?: RequestInit): Promise<Report> =>
    (await fetch(`${url}/plan`, init)).json() as Promise<Report>;
  return {
    url,
    follow: (plan) => control({ method: "PUT", body: JSON.stringify(plan) }),
    report: () => control(),
    async [Symbol.asyncDispose]() {
      child.kill();
      await child.exited;
    },
  };
}
