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
    prompt: "total(n) in series.py should add the numbers from 1 to n, but it leaves out n. Fix it.",
    files: { "series.py": "def total(n):\n    return sum(range(1, n))\n" },
    check: "from series import total\nassert total(4) == 10, total(4)\nassert total(1) == 1, total(1)",
  },
  "new-file": {
    prompt: "Create a file named VERSION that holds 2.4.0.",
    files: { "README.md": "# Widgets\n" },
    check: 'assert open("VERSION").read().strip() == "2.4.0"',
  },
  "json-setting": {
    prompt: "Change the port in config.json to 9090.",
    files: { "config.json": '{\n  "host": "localhost",\n  "port": 8080,\n  "debug": false\n}\n' },
    check:
      'import json\nconfig = json.load(open("config.json"))\nassert config == {"host": "localhost", "port": 9090, "debug": False}, config',
  },
  "append-line": {
    prompt: "Add coverage/ to .gitignore.",
    files: { ".gitignore": "build/\n*.log\n" },
    check: 'lines = open(".gitignore").read().split()\nassert sorted(lines) == ["*.log", "build/", "coverage/"], lines',
  },
  "add-function": {
    prompt: "Add a function is_odd(n) to numbers_util.py.",
    files: { "numbers_util.py": "def is_even(n):\n    return n % 2 == 0\n" },
    check: "from numbers_util import is_even, is_odd\nassert is_even(2) and is_odd(3) and not is_odd(4)",
  },
  "missing-import": {
    prompt: "circle.py fails with a NameError. Fix it.",
    files: { "circle.py": "def area(radius):\n    return math.pi * radius ** 2\n" },
    check: "from circle import area\nassert round(area(2), 2) == 12.57, area(2)",
  },
  "delete-file": {
    prompt: "Delete the file old.bak, and nothing else.",
    files: { "old.bak": "stale\n", "notes.txt": "keep\n" },
    check:
      'import os\nassert not os.path.exists("old.bak"), "old.bak is still there"\nassert os.path.exists("notes.txt")',
  },
  "find-and-fix": {
    prompt: 'The greeting says "Helo" where it should say "Hello". Find it and fix it.',
    files: {
      "app/__init__.py": "",
      "app/cli.py": "from app.messages import greet\n\nprint(greet('you'))\n",
      "app/messages.py": 'def greet(name):\n    return "Helo, " + name\n',
    },
    check: 'from app.messages import greet\nassert greet("Ada") == "Hello, Ada", greet("Ada")',
  },
  "failing-check": {
    prompt: "Fix the failing test.",
    files: { "stats.py": "def largest(values):\n    return min(values)\n" },
    check: "from stats import largest\nassert largest([1, 5, 3]) == 5, largest([1, 5, 3])",
  },
  "crlf-setting": {
    prompt: "Set retries to 5 in settings.ini.",
    files: { "settings.ini": "[network]\r\nretries = 2\r\ntimeout = 30\r\n" },
    check:
      'text = open("settings.ini", newline="").read()\nassert text.rstrip() == "[network]\\r\\nretries = 5\\r\\ntimeout = 30", repr(text)',
  },
  "empty-input": {
    prompt: "Make mean() in average.py return 0 for an empty list.",
    files: { "average.py": "def mean(values):\n    return sum(values) / len(values)\n" },
    check: "from average import mean\nassert mean([]) == 0\nassert mean([2, 4]) == 3, mean([2, 4])",
  },
  "rename-across-files": {
    prompt: "Rename the function calc to add, in lib.py and in main.py.",
    files: {
      "lib.py": "def calc(a, b):\n    return a + b\n",
      "main.py": "import lib\n\n\ndef run():\n    return lib.calc(1, 2)\n",
    },
    check: 'import lib, main\nassert lib.add(2, 2) == 4 and main.run() == 3\nassert not hasattr(lib, "calc")',
  },
};
