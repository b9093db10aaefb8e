import { accessSync, constants, fstatSync, type Stats, statSync } from "node:fs";
import { dirname } from "node:path";
import { onUserPath } from "../util/errors.ts";

function isOpenAs(fd: number, { dev, ino }: Stats): boolean {
  const open = fstatSync(fd);
  return open.dev === dev && open.ino === ino;
}

/**
 * Refuses a place that a file cannot be written to, before any work is paid for. Files are written by replacing them,
 * which would throw away a log that `/dev/stdout` leads to.
 */
export function checkOutputFile(path: string): void {
  onUserPath(`write ${path}`, () => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory()) throw new Error("it is a folder");
    if (stats && (!stats.isFile() || isOpenAs(1, stats) || isOpenAs(2, stats))) {
      throw new Error("it is a pipe, a device or phi's own output. Name a file of its own");
    }
    let folder = dirname(path);
    while (!statSync(folder, { throwIfNoEntry: false })) folder = dirname(folder);
    if (!statSync(folder).isDirectory()) throw new Error(`${folder} is not a folder`);
    accessSync(stats ? path : folder, constants.W_OK);
  });
}
