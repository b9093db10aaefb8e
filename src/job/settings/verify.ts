export const VERIFY_SETTINGS = {};
