# docs/operations.md has the cure for each.
groups:
  - name: perennial
    rules:
      - alert: PerennialDown
        expr: absent(perennial_active == 1)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: 'No replica of Perennial is working, so nothing is renewed.' }
      - alert: PerennialRenewalOverdue
        # A share of the window, so that it fits any lifetime. A rotation waits for half of it at most.
        expr: |
          perennial_certificate_expiration_timestamp_seconds - time()
            < (perennial_certificate_expiration_timestamp_seconds - perennial_certificate_renewal_timestamp_seconds) * 0.4
          unless on (namespace, name) perennial_concern{kind="Certificate", level="waiting", reason=~"IssuerExpiring|ChainFull"}
        for: 2m
        labels: { severity: critical }
        annotations:
          { summary: 'Certificate {{ $labels.namespace }}/{{ $labels.name }} should have been renewed long ago.' }
      - alert: PerennialCertificateNotReady
        expr: perennial_certificate_ready == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Certificate {{ $labels.namespace }}/{{ $labels.name }} is not Ready.' }
      - alert: PerennialIssuerNotReady
        expr: perennial_issuer_ready == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'The issuer {{ $labels.name }} cannot sign.' }
      - alert: PerennialCAExpiring
        expr: perennial_issuer_expiring == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'The CA of the issuer {{ $labels.name }} ends soon, and nothing renews it.' }
      - alert: PerennialKeyProviderNotReady
        expr: perennial_key_provider_ready == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'KeyProvider {{ $labels.namespace }}/{{ $labels.name }} cannot be used.' }
      - alert: PerennialBundleNotReady
        expr: perennial_bundle_ready == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Bundle {{ $labels.name }} is not current.' }
      - alert: PerennialBundleExpiring
        expr: perennial_bundle_expiring == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'A root in Bundle {{ $labels.name }} ends soon, and nothing renews it.' }
      - alert: PerennialCertificateNotServed
        expr: perennial_certificate_served == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: 'A server does not send Certificate {{ $labels.namespace }}/{{ $labels.name }}.' }
      - alert: PerennialImportNeeded
        expr: perennial_concern{reason="ImportPending"}
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Certificate {{ $labels.namespace }}/{{ $labels.name }} waits for its offline CA.' }
      - alert: PerennialCrlExpiring
        expr: perennial_concern{reason=~"CrlExpiring|CrlExpired"}
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'The offline CA of {{ $labels.namespace }}/{{ $labels.name }} has to make a new CRL.' }
      - alert: PerennialProblem
        # Whatever else fails "perennial status --strict".
        expr: |
          perennial_concern{level="warning", reason!~"CAExpiring|NotServed|ProbeRefused|ImportPending|CrlExpir.*"}
            or perennial_concern{level="fault", kind="CertificateTree", reason!="EntriesNotReady"}
        for: 15m
        labels: { severity: warning }
        annotations:
          {
            summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs attention: {{ $labels.reason }}.',
          }
      - alert: PerennialQueueBehind
        expr: min_over_time(perennial_queue_depth{priority!="bulk"}[15m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Urgent work has been waiting for a worker without a break.' }
