/**
 * Follows a page of docs/tutorials/ as a reader would, in one shell. Its code blocks mean:
 *
 * - `sh`: commands, which must succeed.
 * - `text`: what the command before it prints. The width of a gap does not count, "…" stands for a part of a line,
 *   and alone on a line for any number of lines. More words may follow `text`: `eventually` repeats the command until it
 *   prints that, and `fails` expects an exit code other than 0.
 * - Any other language: a file, which the text before it names with "Save this as `PATH`:".
 */
import { spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { command as perennial, scratch, until } from './processes.ts';
import { repository } from './programs.ts';

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** In one pass, so that no replacement is replaced again. One that the page has no use for is a mistake. */
function substitute(text, substitutions) {
  const originals = Object.keys(substitutions);
  expect(originals.filter((original) => !text.includes(original))).toEqual([]);
  return text.replace(new RegExp(originals.map(escaped).join('|'), 'g'), (original) => substitutions[original]);
}

const hereDocument = /^.*<<'?END'?\n[^]*?^END$/;
const continuedLine = /^(?:.*\\\n)*.+/;
const oneCommand = new RegExp(`${hereDocument.source}|${continuedLine.source}`, 'gm');

function stepsOf(markdown) {
  const steps = [];
  for (const [, before, info, body] of markdown.matchAll(/([^]*?)^```(.*)\n([^]*?)^```$/gm)) {
    const [language, ...marks] = info.split(' ');
    if (language === 'sh') {
      steps.push(...body.match(oneCommand).map((command) => ({ command, marks: [] })));
    } else if (language === 'text') {
      const last = steps.at(-1);
      if (!last?.command || last.shown) throw new Error(`No command prints this:\n${body}`);
      if (marks.some((mark) => !['eventually', 'fails'].includes(mark))) throw new Error(`Unknown mark in "${info}".`);
      Object.assign(last, { shown: body, marks });
    } else {
      const path = /Save\s+this\s+as\s+`([^`]+)`:\s*$/.exec(before)?.[1];
      if (!path) throw new Error(`The page does not say where to save this:\n${body}`);
      steps.push({ path, body });
    }
  }
  return steps;
}

function patternOf(shown) {
  const lines = shown.trimEnd().split('\n');
  const parts = lines.map((line) =>
    line === '…' ? '(?:.*\\n)*' : `${escaped(line).replaceAll('…', '.+').replace(/ +/g, ' +')} *\\n`,
  );
  return new RegExp(`^${parts.join('')}$`);
}

/** One bash, so that variables, functions and jobs last from one command to the next. */
function startShell(cwd, env) {
  const bash = spawn('bash', ['--norc'], { cwd, env, detached: true, stdio: ['pipe', 'pipe', 'ignore'] });
  const exitCodes = createInterface(bash.stdout)[Symbol.asyncIterator]();
  onTestFinished(() => {
    // The process group holds all that the page started.
    if (bash.exitCode === null) process.kill(-bash.pid, 'SIGKILL');
  });
  const outputs = scratch();
  let count = 0;
  return async (command) => {
    // A file for each, because a job in the background goes on writing to its own.
    const file = join(outputs, String(count++));
    bash.stdin.write(`{ ${command}\n} < /dev/null > '${file}' 2>&1; echo $?\n`);
    const { value, done } = await exitCodes.next();
    if (done) throw new Error(`The shell ended at: ${command}`);
    return { code: Number(value), output: readFileSync(file, 'utf8') };
  };
}

/** A folder of commands, each a script that runs these words and then its own arguments. */
export function commands(words, directory = scratch()) {
  mkdirSync(directory, { recursive: true });
  for (const [name, line] of Object.entries({ perennial: [process.execPath, perennial], ...words })) {
    const script = `#!/bin/sh\nexec ${line.map((word) => `'${word}'`).join(' ')} "$@"\n`;
    writeFileSync(join(directory, name), script, { mode: 0o755 });
  }
  return directory;
}

/** `bin` goes first on PATH. Nothing else of this process's environment is passed on, so no proxy or kubeconfig is. */
export function tutorial(page, { substitutions, bin, env, cwd = scratch() }) {
  const markdown = substitute(readFileSync(join(repository, 'docs', 'tutorials', page), 'utf8'), substitutions);
  const steps = stepsOf(markdown);
  const PATH = [bin, dirname(process.execPath), process.env.PATH].join(delimiter);
  const shell = startShell(cwd, { PATH, HOME: scratch(), LC_ALL: 'C.UTF-8', ...env });

  async function check({ command, shown, marks }) {
    const { code, output } = await shell(command);
    const transcript = `$ ${command}\n${output}`;
    expect(code !== 0, `${transcript}(exit code ${code})`).toBe(marks.includes('fails'));
    if (shown) expect(output, transcript).toMatch(patternOf(shown));
    return true;
  }

  async function take(step) {
    if (step.path) writeFileSync(resolve(cwd, step.path), step.body);
    else if (step.marks.includes('eventually')) await until(() => check(step), { every: 500 });
    else await check(step);
  }

  const remaining = [...steps];
  return {
    cwd,
    shell,
    /** All that will be run or saved, and where, for a test to look over before it starts. */
    script: steps.map(({ command, path, body }) => command ?? `${path}\n${body}`).join('\n'),
    /** Takes the steps up to and with the next command that has this text. */
    async through(text) {
      const index = remaining.findIndex(({ command }) => command?.includes(text));
      if (index < 0) throw new Error(`${page} has no further command with "${text}".`);
      for (const step of remaining.splice(0, index + 1)) await take(step);
    },
    async finish() {
      for (const step of remaining.splice(0)) await take(step);
    },
  };
}
