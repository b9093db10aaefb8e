export const SESSION_SETTINGS = {};
