import { parseArgs } from 'node:util';

export const { values: options, positionals: parts } = parseArgs({
  allowPositionals: true,
  options: {
    certificates: { type: 'string', default: '2000' },
    'rsa-certificates': { type: 'string', default: '200' },
    rounds: { type: 'string', default: '5' },
    against: { type: 'string' },
    'cert-manager': { type: 'string' },
    orders: { type: 'string', default: '100' },
    idle: { type: 'string', default: '0' },
  },
});

if (!/^[1-9]\d*$/.test(options.rounds)) throw new Error(`--rounds "${options.rounds}" is not a count. Give 1 or more.`);
