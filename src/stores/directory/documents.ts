/** Reads the bytes of a manifest file into documents that know their line numbers. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { isUtf8 } from 'node:buffer';
import { getHeapStatistics } from 'node:v8';
import type { CST, Document, ErrorCode, ScalarTag } from 'yaml';
import {
  Composer,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  visit,
} from 'yaml';
import type { Path } from '../../api/problems.ts';
import { applyPatch, isFields } from '../../runtime/merge-patch.ts';
import type { Resource } from '../../runtime/store.ts';

export interface Parsed {
  value: unknown;
  /** The line of the field at `path`, or of the nearest one above it that exists. */
  lineOf(path: Path): number;
}

export class ManifestError extends Error {
  constructor(
    readonly line: number | undefined,
    message: string,
  ) {
    super(message);
  }
}

function decode(bytes: Buffer): string {
  // Files that were joined with cat have a byte-order mark at the start of each part.
  const text = legacyHookDecode(bytes)
    .replace(/\r\n?/g, '\n')
    .replace(/^\uFEFF/gm, '');
  const at = text.search(isUtf8(bytes) ? /\0/ : /[\0\uFFFD]/);
  if (at < 0) return text;
  const line = text.slice(0, at).split('\n').length;
  throw new ManifestError(
    line,
    'The file is not UTF-8 or UTF-16 text. Save it as UTF-8. UTF-16 needs a byte-order mark.',
  );
}

/** kubectl reads YAML 1.1, where these are booleans. */
const oldBooleans: ScalarTag = {
  tag: 'tag:yaml.org,2002:bool',
  default: true,
  test: /^(?:[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/,
  resolve: (text) => /^(yes|on)$/i.test(text),
};

// The parser's own messages quote the text, which may be a key.
const faults: Partial<Record<ErrorCode, string>> = {
  DUPLICATE_KEY: 'A field appears twice. Remove one, or put "---" between two objects.',
  TAB_AS_INDENT: 'A tab is used to indent. Use spaces.',
  BAD_INDENT: 'The indentation is wrong, or a bracket is not closed.',
  MISSING_CHAR: 'Something is missing, such as a closing quote, a comma or a colon.',
  BLOCK_AS_IMPLICIT_KEY: 'The indentation is wrong, or a value with ": " in it needs quotes.',
  BAD_SCALAR_START: 'A value that starts with this character needs quotes.',
  BAD_DQ_ESCAPE: 'A backslash in double quotes starts an escape. Use single quotes.',
};

const mostExpansion = 100;

/** Counts what the aliases would expand to without expanding them. */
function aliasFault(root: unknown, lineOfNode: (node: unknown) => number): ManifestError | undefined {
  const anchors = new Map<string, number>();
  let written = 0;
  const dangling: unknown[] = [];
  const sizeOf = (node: unknown): number => {
    written++;
    if (isAlias(node)) {
      if (!anchors.has(node.source)) dangling.push(node);
      return anchors.get(node.source) ?? 1;
    }
    const items: unknown[] = isCollection(node) ? node.items : [];
    const parts = isPair(node) ? [node.key, node.value] : items;
    if (isNode(node) && node.anchor) anchors.delete(node.anchor);
    const size = parts.reduce<number>((sum, part) => sum + sizeOf(part), 1);
    if (isNode(node) && node.anchor) anchors.set(node.anchor, size);
    return size;
  };
  if (sizeOf(root) > mostExpansion * written) {
    return new ManifestError(
      lineOfNode(root),
      `Its aliases expand more than ${mostExpansion} times, which is the limit. Write the values out.`,
    );
  }
  const cure =
    'A value that starts with "*" is an alias, and no anchor before it has that name. Put a wildcard in quotes.';
  return dangling.length > 0 ? new ManifestError(lineOfNode(dangling[0]), cure) : undefined;
}

function nodeAt(document: Document, path: Path): unknown {
  let [node, nearest]: unknown[] = [document.contents, document.contents];
  for (const part of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === part) : undefined;
    node = isSeq(node) ? node.items[Number(part)] : pair?.value;
    nearest = pair?.key ?? node ?? nearest;
  }
  return nearest;
}

/** A document takes some hundred bytes for each word and mark, so one of a few MiB can fill a small heap. */
const mostTokens = getHeapStatistics().heap_size_limit / 700;

function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (++count > mostTokens)
      throw new ManifestError(
        lines.lineStarts.length,
        'This document has too many values for the memory that Node may use. Split it up.',
      );
    for (const token of parser.next(lexeme)) {
      count = 0;
      yield token;
    }
  }
  yield* parser.end();
}

const templateAction = /\{\{-? *(if|end|range|with|define|include|template|toYaml|[.$])/;
const isTemplate = 'It looks like a template: render it first, as with "helm template", and pass the result.';

/** To YAML, `name: {{ .Name }}` is a mapping whose key is a mapping. Templates of other programs' objects are left alone. */
function unquotedAction({ contents, range }: Document.Parsed, text: string): unknown {
  const own = text.slice(range[0], range[2]);
  if (!templateAction.test(own) || !/cert-manager\.io|perennial\.dev/.test(own)) return undefined;
  let found: unknown;
  visit(contents, { Pair: (_, { key }) => void (found ??= isMap(key) ? key : undefined) });
  return found;
}

/** Yields each document, or what is wrong with it. JSON is YAML too. */
export function* readDocuments(bytes: Buffer): Generator<Parsed | ManifestError> {
  const lines = new LineCounter();
  const lineOfNode = (node: unknown): number => lines.linePos((isNode(node) && node.range?.[0]) || 0).line;
  const decoded = decode(bytes);
  // JSON objects may follow each other with nothing between them, as jq prints them.
  const text = /^\s*\{/.test(decoded) ? decoded.replace(/\{(?<=\}\s*\n\{)/g, '--- {') : decoded;
  const composer = new Composer({ merge: true, customTags: [oldBooleans], logLevel: 'silent' });
  let last: string | undefined;
  for (const document of composer.compose(tokensOf(text, lines))) {
    const [error] = document.errors;
    const action = error ? undefined : unquotedAction(document, text);
    if (action) yield new ManifestError(lineOfNode(action), `A value is "{{ ... }}". ${isTemplate}`);
    else if (error) {
      const cause = templateAction.test(text.slice(document.range[0], document.range[2]))
        ? isTemplate
        : faults[error.code];
      // One template falls apart into several documents.
      if (cause === isTemplate && last === cause) continue;
      last = cause;
      const fault = cause ?? 'Check the indentation, the quotes and the brackets.';
      yield new ManifestError(lines.linePos(error.pos[0]).line, `This is not valid YAML or JSON. ${fault}`);
    } else {
      const lineOf = (path: Path): number => lineOfNode(nodeAt(document, path));
      yield aliasFault(document.contents, lineOfNode) ?? { value: document.toJS({ maxAliasCount: -1 }), lineOf };
    }
  }
}

/** The API server treats a field that is null as one that is absent. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([field, inner]) => (inner === null ? [] : [[field, withoutNulls(inner)]])),
  );
}

function objectsOf(value: unknown): Resource[] {
  if (Array.isArray(value)) return value.flatMap(objectsOf);
  if (!isFields(value)) return [];
  if (String(value.kind).endsWith('List')) return objectsOf(value.items);
  if (!isFields(value.metadata) || typeof value.metadata.name !== 'string') return [];
  const texts = Object.entries(isFields(value.stringData) ? value.stringData : {});
  const data = Object.fromEntries(texts.map(([key, text]) => [key, Buffer.from(String(text)).toString('base64')]));
  return [(texts.length > 0 ? applyPatch(value, { data }) : value) as Resource];
}

/** The objects of any kind in a file, unchecked. Without `onFault`, it throws for a document that does not read. */
export const objectsIn = (file: string, bytes: Buffer, onFault?: (fault: string) => unknown): Resource[] =>
  [...readDocuments(bytes)].flatMap((document) => {
    if (!(document instanceof ManifestError)) return objectsOf(withoutNulls(document.value));
    const fault = `${file}:${document.line ?? 1}: ${document.message}`;
    if (!onFault) throw new Error(fault);
    onFault(fault);
    return [];
  });
