// Has the TypeScript compiler check JSON documents against the type `Dashboard`.

import { fileURLToPath } from "node:url";
import ts from "typescript";

/** The compiler's complaints about each document. */
export function typeFaults(documents: string[]): string[][] {
  const sources = new Map(
    documents.map((json, index) => [
      fileURLToPath(new URL(`../document-${index}.ts`, import.meta.url)).replaceAll("\\", "/"),
      `import type { Dashboard } from "./schema.js"; export const dashboard: Dashboard = ${json};`,
    ]),
  );
  const options = { strict: true, noEmit: true, skipLibCheck: true, module: ts.ModuleKind.Preserve, types: [] };
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => sources.get(name) ?? ts.sys.readFile(name);
  const program = ts.createProgram([...sources.keys()], options, host);
  return [...sources.keys()].map((name) =>
    ts.getPreEmitDiagnostics(program, program.getSourceFile(name)).map(({ file, start, messageText }) => {
      const line = (file?.getLineAndCharacterOfPosition(start ?? 0).line ?? 0) + 1;
      return `line ${line}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`;
    }),
  );
}
