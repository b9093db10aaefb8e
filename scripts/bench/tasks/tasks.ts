/** A small job. It is solved if `CHECK` passes, with `check.py` as it was at the start. */
export interface Task {
  prompt: string;
  files: Record<string, string>;
  /** The body of `check.py`. */
  check: string;
}

export const CHECK = "python3 -B check.py";

/** Small enough for a 3B model to have a chance. Each was written after the last change to phi's prompt. */
export const TASKS: Record<string, Task> = {
  "off-by-one": {
    prompt: "last(items) in lists.py raises IndexError. Fix it.",
    files: { "lists.py": "def last(items):\n    return items[len(items)]\n" },
    check: 'from lists import last\nassert last([1, 2, 3]) == 3 and last("a") == "a"',
  },
  "new-file": {
    prompt: "Create a file named CODEOWNERS with the one line: * @platform",
    files: { "README.md": "# Ledger\n" },
    check: 'assert open("CODEOWNERS").read().strip() == "* @platform"',
  },
  "toml-setting": {
    prompt: "Raise line-length in ruff.toml from 88 to 100.",
    files: { "ruff.toml": 'line-length = 88\ntarget-version = "py311"\n' },
    check:
      'import tomllib\ndata = tomllib.load(open("ruff.toml", "rb"))\nassert data == {"line-length": 100, "target-version": "py311"}, data',
  },
  "append-line": {
    prompt: "Add coverage/ to .dockerignore.",
    files: { ".dockerignore": ".git\ndist/\n" },
    check:
      'lines = open(".dockerignore").read().split()\nassert sorted(lines) == [".git", "coverage/", "dist/"], lines',
  },
  "missing-import": {
    prompt: "circle.py fails with a NameError. Fix it.",
    files: { "circle.py": "def area(radius):\n    return math.pi * radius * radius\n" },
    check: "from circle import area\nassert round(area(2), 2) == 12.57",
  },
  "add-function": {
    prompt: "Add a function is_odd(n) to parity.py.",
    files: { "parity.py": "def is_even(n):\n    return n % 2 == 0\n" },
    check: "from parity import is_even, is_odd\nassert is_even(4) and is_odd(3) and not is_odd(4)",
  },
  "delete-file": {
    prompt: "Delete old_notes.txt, and nothing else.",
    files: { "old_notes.txt": "Ask about the invoices.\n", "notes.txt": "Ship on Friday.\n" },
    check:
      'import os\nassert not os.path.exists("old_notes.txt"), "old_notes.txt is still there"\nassert open("notes.txt").read() == "Ship on Friday.\\n"',
  },
  typo: {
    prompt: "The greeting in greet.py has a typo. Fix it.",
    files: { "greet.py": 'def greet(name):\n    return "Welcom, " + name\n' },
    check: 'from greet import greet\nassert greet("Ana") == "Welcome, Ana", greet("Ana")',
  },
  "find-and-fix": {
    prompt: "Requests are retried 3 times. Find where that is set and make it 5.",
    files: {
      "client/__init__.py": "",
      "client/config.py": "RETRIES = 3\nTIMEOUT = 30\n",
      "client/send.py": "from client.config import RETRIES\n\n\ndef attempts():\n    return 1 + RETRIES\n",
    },
    check:
      "from client.send import attempts\nfrom client.config import RETRIES, TIMEOUT\nassert (attempts(), RETRIES, TIMEOUT) == (6, 5, 30)",
  },
  "crlf-setting": {
    prompt: "Change the port in server.cfg from 8080 to 9090.",
    files: { "server.cfg": "[server]\r\nhost = localhost\r\nport = 8080\r\n" },
    check:
      'text = open("server.cfg", newline="").read()\nassert text.rstrip() == "[server]\\r\\nhost = localhost\\r\\nport = 9090", repr(text)',
  },
  "empty-list": {
    prompt: "Make mean() in stats.py return None for an empty list.",
    files: { "stats.py": "def mean(values):\n    return sum(values) / len(values)\n" },
    check: "from stats import mean\nassert mean([]) is None\nassert mean([2, 4]) == 3",
  },
  "rename-across-files": {
    prompt: "Rename the function fmt to format_price, in money.py and in receipt.py.",
    files: {
      "money.py": 'def fmt(cents):\n    return f"{cents / 100:.2f}"\n',
      "receipt.py": 'import money\n\n\ndef total_line(cents):\n    return "Total " + money.fmt(cents)\n',
    },
    check:
      'import money, receipt\nassert money.format_price(5) == "0.05" and receipt.total_line(250) == "Total 2.50"\nassert not hasattr(money, "fmt")',
  },
};
