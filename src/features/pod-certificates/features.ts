import type { Context, Feature } from '../feature.ts';
import { PodRequests } from './requests.ts';
import { SignerStatus } from './signer-status.ts';
import { TrustBundles } from './trust-bundles.ts';

export function podFeatures(context: Context): Feature[] {
  const bundles = new TrustBundles(context);
  const requests = new PodRequests(context, bundles);
  const status = new SignerStatus(context, requests, bundles);
  context.podSigners.of = (opened, settings) => status.of(opened, settings);
  return [bundles, requests];
}
