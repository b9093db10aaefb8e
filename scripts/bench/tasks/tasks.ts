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
  "wrong-operator": {
    prompt: "is_adult(age) in people.py should be true for 18 too. Fix it.",
    files: { "people.py": "def is_adult(age):\n    return age > 18\n" },
    check: "from people import is_adult\nassert is_adult(18) and is_adult(40) and not is_adult(17)",
  },
  "new-file": {
    prompt: "Create a file named .nvmrc that holds 22.",
    files: { "README.md": "# Storefront\n" },
    check: 'assert open(".nvmrc").read().strip() == "22"',
  },
  "json-version": {
    prompt: "Set the version in package.json to 1.3.0.",
    files: { "package.json": '{\n  "name": "storefront",\n  "version": "1.2.7",\n  "private": true\n}\n' },
    check:
      'import json\ndata = json.load(open("package.json"))\nassert data == {"name": "storefront", "version": "1.3.0", "private": True}, data',
  },
  "append-line": {
    prompt: "Add httpx to requirements.txt.",
    files: { "requirements.txt": "flask\npyyaml\n" },
    check:
      'lines = open("requirements.txt").read().split()\nassert sorted(lines) == ["flask", "httpx", "pyyaml"], lines',
  },
  "failing-check": {
    prompt: "Fix the failing test.",
    files: { "words.py": "def shout(text):\n    return text.lower()\n" },
    check: 'from words import shout\nassert shout("Hi") == "HI", shout("Hi")',
  },
  "add-function": {
    prompt: "Add a function cube(n) to powers.py.",
    files: { "powers.py": "def square(n):\n    return n * n\n" },
    check: "from powers import square, cube\nassert square(3) == 9 and cube(3) == 27",
  },
  "move-file": {
    prompt: "Rename the file readme.txt to README.md.",
    files: { "readme.txt": "Run make.\n" },
    check:
      'import os\nassert not os.path.exists("readme.txt"), "readme.txt is still there"\nassert open("README.md").read().strip() == "Run make."',
  },
  "syntax-error": {
    prompt: "prices.py has a syntax error. Fix it.",
    files: { "prices.py": "def with_tax(price)\n    return price * 1.25\n" },
    check: "from prices import with_tax\nassert with_tax(8) == 10, with_tax(8)",
  },
  "find-and-fix": {
    prompt: "The default page size is 10. Find where it is set and make it 25.",
    files: {
      "shop/__init__.py": "",
      "shop/defaults.py": 'PAGE_SIZE = 10\nCURRENCY = "EUR"\n',
      "shop/pages.py":
        "from shop.defaults import PAGE_SIZE\n\n\ndef first_page(items):\n    return items[:PAGE_SIZE]\n",
    },
    check:
      'from shop.pages import first_page\nfrom shop.defaults import CURRENCY\nsize = len(first_page([0] * 99))\nassert size == 25, size\nassert CURRENCY == "EUR"',
  },
  "crlf-setting": {
    prompt: "Set level to debug in logging.ini.",
    files: { "logging.ini": "[log]\r\nlevel = info\r\nfile = app.log\r\n" },
    check:
      'text = open("logging.ini", newline="").read()\nassert text.rstrip() == "[log]\\r\\nlevel = debug\\r\\nfile = app.log", repr(text)',
  },
  "missing-key": {
    prompt: "Make stock_of() in stock.py return 0 for an item that is not in the stock.",
    files: { "stock.py": "def stock_of(stock, item):\n    return stock[item]\n" },
    check: 'from stock import stock_of\nassert stock_of({}, "lamp") == 0\nassert stock_of({"lamp": 3}, "lamp") == 3',
  },
  "rename-across-files": {
    prompt: "Rename the constant MAX to MAX_USERS, in limits.py and in signup.py.",
    files: {
      "limits.py": "MAX = 50\n",
      "signup.py": "import limits\n\n\ndef has_room(users):\n    return users < limits.MAX\n",
    },
    check:
      'import limits, signup\nassert limits.MAX_USERS == 50 and signup.has_room(3)\nassert not hasattr(limits, "MAX")',
  },
};
