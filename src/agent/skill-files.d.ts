declare module "*/SKILL.md" {
  const path: string;
  export default path;
}
