// Node 20 gives every object that is made by `{ ...a, b }` a hidden class of its own, which slows all code that reads it. It does not
// if the literal opens with `...null`, which adds no field. The build puts that in, so that the source can stay plain.
import { readFileSync } from 'node:fs';
import ts from 'typescript';

export function withSharedShapes(source) {
  const places = [];
  const visit = (node) => {
    const [first, second] = ts.isObjectLiteralExpression(node) ? node.properties : [];
    if (second && ts.isSpreadAssignment(first)) places.push(first.pos);
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile('source.ts', source, ts.ScriptTarget.Latest));
  return [0, ...places].map((from, index) => source.slice(from, places[index])).join('...null,');
}

export const sharedShapes = {
  name: 'shared-shapes',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/, namespace: 'file' }, ({ path }) => ({
      contents: withSharedShapes(readFileSync(path, 'utf8')),
      loader: 'ts',
    }));
  },
};
