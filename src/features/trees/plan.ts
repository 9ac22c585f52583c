/** Expands a CertificateTree into the Certificates, Issuers and key pairs that it stands for. */
import { annotations } from '../../api/annotations.ts';
import type { CertificateSpec } from '../../api/certificate.ts';
import { kinds } from '../../api/kinds.ts';
import { check, didYouMean, suggest, type Checked, type Path, type Problem } from '../../api/problems.ts';
import { mostEntries, mostLevels, treeSpec, type TreeSpec } from '../../api/tree.ts';
import { keyProblems, keyTypeOf, readDesired } from '../../core/request/desired.ts';
import type { KeyType } from '../../pki/public-key.ts';
import { applyPatch, isFields } from '../../runtime/merge-patch.ts';
import { keyOf, type Fields, type Kind, type Resource } from '../../runtime/store.ts';

type Entry = NonNullable<TreeSpec['certificates']>[number];

export interface Child {
  kind: Kind;
  name: string;
  spec: Fields;
  /** An annotation that is `undefined` is ours, and must be absent. */
  annotations: Record<string, string | undefined>;
  secretName?: string;
  /** The entry that it comes from. */
  path: Path;
}

export interface KeyPair {
  secretName: string;
  type: KeyType;
  deletionPolicy?: string;
  path: Path;
}

export interface Expansion {
  /** Signers come before what they sign. */
  children: Child[];
  keyPairs: KeyPair[];
}

export const selfSignedName = 'self-signed';

/** On what a tree makes: the name that it gave. A copy under another name has the tree's other marks, but this does not fit. */
export const madeAs = `${annotations.tree}-made-as`;

/** Works on a spec that has not been checked, because a tree keeps its claims while it is invalid. */
export function keyPairSecretKeys({ metadata: { namespace, name: tree }, spec }: Resource): string[] {
  const pairs: unknown[] = isFields(spec) && Array.isArray(spec.keyPairs) ? spec.keyPairs : [];
  return (pairs.filter(isFields) as Partial<Record<string, string>>[]).map(({ name = '', secretName }) =>
    keyOf({ namespace, name: secretName ?? `${tree}-${name}` }),
  );
}

/** A field of an entry also overrides the defaults that it cannot be combined with. */
const excludes: Record<string, string[]> = {
  renewBefore: ['renewBeforePercentage'],
  renewBeforePercentage: ['renewBefore'],
  literalSubject: ['commonName', 'subject'],
  commonName: ['literalSubject'],
  subject: ['literalSubject'],
  issuerRef: ['issuerRef'],
  signedBy: ['issuerRef'],
};

function withDefaults(defaults: TreeSpec['defaults'] = {}, entry: Entry): Entry {
  const overridden = Object.keys(entry).flatMap((field) => excludes[field] ?? []);
  const others = applyPatch(defaults, Object.fromEntries(overridden.map((field) => [field, null])));
  // A server needs its key, so a provider in the defaults is for the CAs alone.
  const isLeaf = defaults.privateKey?.providerRef && !(entry.isCA ?? defaults.isCA);
  const inherited = isLeaf ? applyPatch(others, { privateKey: { providerRef: null } }) : others;
  // A size belongs to the algorithm that it was written for.
  const { algorithm } = entry.privateKey ?? {};
  const otherKey = algorithm && algorithm !== keyTypeOf(defaults.privateKey).algorithm;
  return applyPatch(otherKey ? applyPatch(inherited, { privateKey: { size: null } }) : inherited, entry) as Entry;
}

/** How many entries there are from this one up to its root, or what is wrong with the way there. */
function levelOf(entry: Entry, byName: Map<string, Entry>): number | string {
  const way = new Set([entry.name]);
  for (let signer = entry.signedBy; signer !== undefined; signer = byName.get(signer)?.signedBy) {
    if (way.has(signer))
      return `leads into a cycle: ${[...way, signer].slice(-10).join(' -> ')}. Make one of these a root.`;
    way.add(signer);
  }
  return way.size <= mostLevels
    ? way.size
    : `makes ${way.size} levels, and the limit is ${mostLevels}. Choose a signer nearer the root.`;
}

function signerFault({ signedBy, issuerRef }: Entry, byName: Map<string, Entry>, hint: boolean): string | undefined {
  if (signedBy === undefined) return undefined;
  if (issuerRef) return 'cannot be combined with issuerRef. Remove one of them.';
  const signer = byName.get(signedBy);
  if (signer) return signer.isCA ? undefined : 'is not a CA. Set isCA: true on that entry, or choose another.';
  const near = hint ? suggest(signedBy, [...byName.keys()]) : undefined;
  return `is not an entry of this tree. ${didYouMean(near) ?? 'Add it, or use issuerRef for an issuer outside the tree.'}`;
}

/** Two entries that would make the same object or write the same Secret. */
function clashes({ children, keyPairs }: Expansion): Problem[] {
  const made = [
    ...children.map(({ kind, name, path }) => ({ kind: kind.kind, name, path })),
    ...[...children, ...keyPairs].flatMap(({ secretName, path }) =>
      secretName ? [{ kind: kinds.Secret.kind, name: secretName, path }] : [],
    ),
  ];
  const seen = new Set<string>();
  const problems = new Map<Path, Problem>();
  for (const { kind, name, path } of made) {
    const fault =
      name.length > 253
        ? `makes a ${kind} whose name is longer than 253 characters. Shorten it.`
        : `makes ${kind} ${name}, as another entry does. Rename one of them.`;
    if ((seen.has(`${kind} ${name}`) || name.length > 253) && !problems.has(path))
      problems.set(path, { path, message: fault });
    seen.add(`${kind} ${name}`);
  }
  return [...problems.values()];
}

function expand(tree: string, { defaults, certificates = [], keyPairs: pairs = [] }: TreeSpec): Checked<Expansion> {
  if (certificates.length + pairs.length > mostEntries) {
    return {
      problems: [{ path: ['spec'], message: `has more than the limit of ${mostEntries} entries. Split the tree up.` }],
    };
  }
  const problems: Problem[] = [];
  const entries = certificates.map((entry) => withDefaults(defaults, entry));
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  const ours = (name: string): Child['annotations'] => ({ [annotations.tree]: tree, [madeAs]: `${tree}-${name}` });
  const issuer = (name: string, spec: Fields, path: Path): Child => ({
    kind: kinds.Issuer,
    name: `${tree}-${name}`,
    spec,
    annotations: ours(name),
    path,
  });

  const levels = entries.map((entry, index) => {
    const path = ['spec', 'certificates', index];
    // Each hint looks at every entry, and only the first few problems are shown.
    const level = signerFault(entry, byName, problems.length < 10) ?? levelOf(entry, byName);
    if (typeof level === 'string')
      problems.push({ path: [...path, 'signedBy'], value: entry.signedBy, message: level });
    const { name: short, signedBy = selfSignedName, kubeconfig, ...fields } = entry;
    const name = `${tree}-${short}`;
    const { secretName = name, issuerRef = { name: `${tree}-${signedBy}` } } = fields;
    const spec: CertificateSpec = { ...fields, secretName, issuerRef };
    for (const problem of name.length > 253 ? [] : (readDesired({ metadata: { name }, spec }).problems ?? [])) {
      const [, field = '', ...rest] = problem.path;
      const inherited = field in (defaults ?? {}) && !(field in (certificates[index] ?? {}));
      problems.push({
        ...problem,
        path: [...(inherited ? ['spec', 'defaults'] : path), ...(field ? [field] : []), ...rest],
      });
    }
    const certificate = {
      kind: kinds.Certificate,
      name,
      spec,
      secretName,
      path,
      annotations: { ...ours(short), [annotations.kubeconfig]: kubeconfig?.server },
    };
    return {
      level: Number(level),
      children: entry.isCA ? [certificate, issuer(short, { ca: { secretName } }, path)] : [certificate],
    };
  });
  const needsRoot = entries.some(({ signedBy, issuerRef }) => !signedBy && !issuerRef);
  const children = [
    ...(needsRoot ? [issuer(selfSignedName, { selfSigned: {} }, ['metadata', 'name'])] : []),
    ...levels.sort((a, b) => a.level - b.level).flatMap((entry) => entry.children),
  ];

  const keyPairs = pairs.map(
    ({ name, secretName = `${tree}-${name}`, privateKey, deletionPolicy = defaults?.deletionPolicy }, index) => {
      const path = ['spec', 'keyPairs', index];
      const type = keyTypeOf(privateKey);
      problems.push(...keyProblems(type, [...path, 'privateKey']));
      // A key with no certificate has nothing to revoke.
      return { secretName, type, deletionPolicy: deletionPolicy === 'Revoke' ? 'Delete' : deletionPolicy, path };
    },
  );
  problems.push(...clashes({ children, keyPairs }));
  const distinct = new Map(problems.map((problem) => [`${problem.path.join()} ${problem.message}`, problem]));
  return problems.length > 0 ? { problems: [...distinct.values()] } : { value: { children, keyPairs } };
}

/** A tree is looked at whenever one of its entries changes state, and its spec is the same object each time. */
const expansions = new WeakMap<object, { name: string; result: Checked<Expansion> }>();

export function expandTree({ metadata: { name }, spec }: Resource): Checked<Expansion> {
  const known = isFields(spec) ? expansions.get(spec) : undefined;
  if (known?.name === name) return known.result;
  const { value, problems } = check(treeSpec, spec, ['spec']);
  const result = value ? expand(name, value) : { problems };
  if (isFields(spec)) expansions.set(spec, { name, result });
  return result;
}
