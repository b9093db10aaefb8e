export const OPENAPI_SETTINGS = {};
