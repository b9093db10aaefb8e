/** Another view of the file system, in which the checkout's path shows a private copy. */
export interface MountNamespace {
  /** The folder below which this process sees that view. Resolve links with `realPath(path, root)`, not the system. */
  root: string;
  /** The start of a command line that runs the rest of it there, in `cwd`. */
  launcher(cwd: string): string[];
}
