import { Command } from 'commander';
import { expect, it } from 'vitest';
import { defaultSettings, type Settings } from '../issuers/settings.ts';
import { settingsFrom, withIssuerFlags, type IssuerFlags } from './issuer-flags.ts';

async function settingsOf(...flags: string[]): Promise<Settings> {
  const command = new Command().exitOverride().configureOutput({ writeErr: () => undefined });
  withIssuerFlags(command).parse(flags, { from: 'user' });
  return { ...defaultSettings, ...(await settingsFrom(command.opts<IssuerFlags>(), console)) };
}

it('gives a server 90 s and custom code 20 s, unless one limit is given for both', async () => {
  expect(await settingsOf()).toMatchObject({ timeout: 90_000, customTimeout: 20_000 });
  expect(await settingsOf('--issuer-timeout', '2m')).toMatchObject({ timeout: 120_000, customTimeout: 120_000 });
});

it.each([
  ['0', 0],
  ['0s', 0],
  ['1m30s', 90_000],
])('reads --dns01-settle %s', async (text, settle) => {
  expect((await settingsOf('--dns01-settle', text)).dns01.settle).toBe(settle);
});

it.each([
  ['--issuer-timeout', '0s'],
  ['--issuer-timeout', '30'],
  ['--issuer-timeout', '25d'],
  ['--dns01-settle', 'soon'],
])('refuses %s %s', async (flag, text) => {
  await expect(settingsOf(flag, text)).rejects.toThrow('Write a duration of up to 24 days');
});
