name: guard
version: 1.0.0
description: Keeps the model away from the lock file, and counts TODO comments.
exec: main.ts
