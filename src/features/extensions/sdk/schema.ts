// Not all of zod: a namespace keeps all that it names in the executable, and in the code that every start loads.
export { array, boolean, enum, int, literal, number, object, record, string, union, unknown } from "zod";
