export const WORKTREE_SETTINGS = {};
