/** The lint rules that keep the layers apart, tried on what they are there to refuse. */
import { ESLint, Linter } from 'eslint';
import { resolve } from 'node:path';
import typescript from 'typescript-eslint';
import { expect, it } from 'vitest';
import imports from '../../scripts/lint-imports.js';

const config = {
  files: ['**/*.ts'],
  languageOptions: { parser: typescript.parser },
  plugins: { perennial: { rules: { imports } } },
  rules: { 'perennial/imports': 'error' },
};
const lint = (file, code) =>
  new Linter()
    .verify(code, config, resolve('src', file))
    .map(({ message }) => message)
    .join();

it.each([
  ['core/references.ts', "import '../cluster/cluster.ts'", 'core may not import cluster'],
  ['pki/der.ts', "import type { Kind } from '../api/kinds.ts'", 'pki may not import api'],
  ['issuance/issuance.ts', "await import('../features/feature.ts')", 'issuance may not import features'],
  ['features/trees/plan.ts', "export * from '../bundles/plan.ts'", 'No feature imports another'],
  ['features/trees/plan.ts', "import '../features.ts'", 'No feature imports another'],
  ['pki/der.ts', "import type { Cert } from './cert.ts'", 'An import circle: pki/der.ts -> pki/cert.ts'],
  ['core/references.ts', "import 'node:fs'", 'does no I/O'],
  ['core/ca/rotation.ts', "import { signCert } from '../../pki/sign.ts'", 'signs nothing'],
  ['core/secret/render.ts', "import { randomBytes } from 'node:crypto'", 'draws nothing at random'],
  ['controllers/new.ts', "import 'node:fs'", 'is not a layer'],
])('refuses in %s: %s', (file, code, why) => expect(lint(file, code)).toContain(why));

it('allows a feature what lies below it', () => {
  expect(lint('features/trees/controller.ts', "import '../feature.ts'; import '../../core/references.ts'")).toBe('');
});

it('is on for the source, with the rules on ternaries and casts', async () => {
  const { rules } = await new ESLint().calculateConfigForFile('src/core/references.ts');
  const names = ['perennial/imports', 'no-nested-ternary', '@typescript-eslint/no-unnecessary-type-assertion'];
  expect(names.map((name) => rules[name][0])).toEqual([2, 2, 2]);
});
