import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { diag, DiagLogLevel } from '@opentelemetry/api';
import { setGlobalErrorHandler } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { errorText } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import { PRODUCT } from '../../system/product.ts';

/** A collector that is away fails every batch, which must not fill the log. */
const REPEAT_AFTER = 60_000;

function reportFaults(log: Log): void {
  const reportedAt = new Map<string, number>();
  const report = (message: string): void => {
    const fault = message.replace(/\d+/g, '');
    for (const [earlier, time] of reportedAt) if (Date.now() - time > REPEAT_AFTER) reportedAt.delete(earlier);
    if (reportedAt.has(fault)) return;
    reportedAt.set(fault, Date.now());
    log.warn(`OpenTelemetry: ${message.slice(0, 300)}`);
  };
  diag.setLogger({ error: report, warn: report, info: report, debug: report, verbose: report }, DiagLogLevel.WARN);
  setGlobalErrorHandler((error) => report(`Spans were lost, as the collector did not take them: ${errorText(error)}`));
}

/** The SDK reads the sampler, the limits, the batching and all of the exporter's settings from the environment. */
export function traceProvider(log: Log): BasicTracerProvider {
  reportFaults(log);
  const own = resourceFromAttributes({
    'service.name': PRODUCT.name,
    'service.version': PRODUCT.version,
    'service.instance.id': randomUUID(),
    'host.name': hostname(),
  });
  return new BasicTracerProvider({
    resource: defaultResource()
      .merge(own)
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
}
