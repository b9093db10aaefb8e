const MARKER = "PHI_BENCH_ISOLATED";

/**
 * Starts this script again in a network namespace that has loopback alone, and exits with it. Only that second
 * process gets past the call, so download whatever is needed first.
 */
export function isolateNetwork(): void {
  if (process.env[MARKER]) return;
  const missing = ["unshare", "ip"].filter((program) => !Bun.which(program));
  if (missing.length > 0) throw new Error(`The benchmark needs Linux with ${missing.join(" and ")} on the PATH.`);
  const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  const { exitCode } = Bun.spawnSync(
    ["unshare", "--net", ...asRoot, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...process.argv],
    { env: { ...process.env, [MARKER]: "1" }, stdio: ["ignore", "inherit", "inherit"] },
  );
  process.exit(exitCode);
}
