import { GetChangeCommand, ListHostedZonesByNameCommand } from '@aws-sdk/client-route-53';
import { minute, second } from '../../../api/time.ts';
import { Fault } from '../../fault.ts';
import { Aws, type Route53Config } from './aws.ts';
import { HostedZone, plainName } from './hosted-zone.ts';
import { Memo } from './memo.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import { domainsOf, type TxtValue } from './resolver.ts';

const mostPages = 200;
const bare = (id = ''): string => id.replace(/^.*\//, '');

class Route53 implements DnsProvider {
  readonly #aws: Aws;
  readonly #publicZones: Memo<Map<string, string>>;
  readonly #inSync: Memo<boolean>;
  readonly #zones = new Map<string, HostedZone>();
  /** The change that added each value, until it has spread. */
  readonly #changes = new Map<string, string>();

  constructor(
    private readonly config: Route53Config,
    context: ProviderContext,
  ) {
    this.#aws = new Aws(config, context);
    this.#publicZones = new Memo(context, minute);
    this.#inSync = new Memo(context, 2 * second);
  }

  async add(txt: TxtValue): Promise<void> {
    const pending = await (await this.#zoneOf(txt.name)).change(txt, true);
    if (pending) this.#changes.set(txt.value, bare(pending));
  }

  async remove(txt: TxtValue): Promise<void> {
    this.#changes.delete(txt.value);
    await (await this.#zoneOf(txt.name)).change(txt, false);
  }

  /** Its servers share their addresses across the world, so the ones that we reach do not speak for the rest. */
  async spread({ value }: TxtValue): Promise<boolean> {
    const Id = this.#changes.get(value);
    if (!Id) return true;
    const done = await this.#inSync.get(Id, async () => {
      const { ChangeInfo } = await this.#aws.call((client) => client.send(new GetChangeCommand({ Id })));
      return ChangeInfo?.Status === 'INSYNC';
    });
    if (done) this.#changes.delete(value);
    return done;
  }

  async #zoneOf(name: string): Promise<HostedZone> {
    let id: string | undefined = bare(this.config.hostedZoneID);
    if (!id) {
      const zones = await this.#publicZones.get('', () => this.#listZones());
      id = domainsOf(name).flatMap((domain) => zones.get(domain) ?? [])[0];
    }
    if (!id) {
      this.#publicZones.forget('');
      throw new Fault(
        'ServerRefused',
        `Route 53 has no public zone for ${name}. Create one, or set route53.hostedZoneID.`,
      );
    }
    const zone = this.#zones.get(id) ?? new HostedZone(this.#aws, id);
    this.#zones.set(id, zone);
    return zone;
  }

  async #listZones(): Promise<Map<string, string>> {
    const zones = new Map<string, string>();
    let from: { DNSName?: string; HostedZoneId?: string } = {};
    for (let pages = 0; pages < mostPages; pages++) {
      const page = await this.#aws.call((client) => client.send(new ListHostedZonesByNameCommand(from)));
      if (!page.HostedZones) throw new Fault('BadReply', 'The reply from AWS lists no zones.');
      for (const { Name, Id, Config } of page.HostedZones)
        if (!Config?.PrivateZone && !zones.has(plainName(Name))) zones.set(plainName(Name), bare(Id));
      if (!page.IsTruncated) return zones;
      from = { DNSName: page.NextDNSName, HostedZoneId: page.NextHostedZoneId };
    }
    throw new Fault('BadReply', `The list of zones has over ${mostPages} pages. Set route53.hostedZoneID.`);
  }
}

export const open = (config: Route53Config, context: ProviderContext): DnsProvider => new Route53(config, context);
