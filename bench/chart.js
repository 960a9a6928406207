// The main figures as bar charts in one SVG.
import { figure, median, samplesOf } from './statistics.js';

const PANELS = [
  { title: 'Calls a second, stdio', table: 'stdio', column: 'rate', isMoreBetter: true },
  { title: 'Median call, stdio, µs', table: 'stdio', column: 'p50' },
  { title: 'Calls a second, HTTP', table: 'http', column: 'rate', isMoreBetter: true },
  { title: 'Median call, HTTP, µs', table: 'http', column: 'p50' },
  { title: 'Calls a second, 1,000 clients', table: 'clients', column: 'rate', isMoreBetter: true },
  { title: '8 MiB result, ms', table: 'large', column: 'large' },
  { title: 'Second start, 1,500 tools, ms', table: 'start', column: 'start' },
  { title: 'Idle RSS, 30 servers, MiB', table: 'start', column: 'rss' },
];

const MARGIN = 24;
const PANEL_WIDTH = 400;
const GAP = 32;
const LABEL_WIDTH = 144;
const MAX_BAR_WIDTH = 204;
const LINE = 24;
const WIDTH = 2 * MARGIN + 2 * PANEL_WIDTH + GAP;

const LIGHT = {
  paper: '#ffffff',
  edge: '#d1d9e0',
  ink: '#1f2328',
  faint: '#59636e',
  gateway: '#0969da',
  peer: '#8c959f',
};
const DARK = {
  paper: '#0d1117',
  edge: '#3d444d',
  ink: '#f0f6fc',
  faint: '#9198a1',
  gateway: '#4493f8',
  peer: '#656c76',
};

// Colours are written out for each scheme, because viewers other than browsers draw a CSS variable as black.
const colours = ({ paper, edge, ink, faint, gateway, peer }) => `
  text { fill: ${ink} }
  .paper { fill: ${paper}; stroke: ${edge} }
  .note { fill: ${faint} }
  .gateway rect { fill: ${gateway} }
  .peer rect { fill: ${peer} }
  .bare rect { fill: none; stroke: ${faint} }`;

// The chart has its own background, because an image follows the system's colour scheme and its page may not.
const STYLE = `
  text { font: 13px system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif }
  .title { font-size: 14px; font-weight: 600 }
  .note { font-size: 12px; font-weight: 400 }
  .gateway text { font-weight: 600 }${colours(LIGHT)}
  @media (prefers-color-scheme: dark) {${colours(DARK)}
  }
`;

/** Returns the bars, best first. Each peer appears once, with its faster transport. */
function barsOf({ table, column, isMoreBetter }, tables) {
  const bars = Object.entries(tables[table].rows).flatMap(([id, { product }]) => {
    const samples = samplesOf(tables[table], id, column);
    if (!samples || product === 'direct' || id === 'bare-link') return [];
    const label = { gateway: `Gateway, ${id}`, bare: 'Bare relay' }[product];
    return { label: label ?? product, kind: label ? product : 'peer', value: median(samples) };
  });
  bars.sort((a, b) => (isMoreBetter ? b.value - a.value : a.value - b.value));
  return bars.filter(({ label }, at) => bars.findIndex((bar) => bar.label === label) === at);
}

function panel({ title, isMoreBetter, bars }, x, y) {
  const max = Math.max(...bars.map(({ value }) => value));
  const lines = bars.map(({ label, kind, value }, at) => {
    const width = Math.max(1, Math.round((value / max) * MAX_BAR_WIDTH));
    return [
      `<g class="${kind}" transform="translate(0 ${(at + 1) * LINE + 2})"><text>${label}</text>`,
      `<rect x="${LABEL_WIDTH}" y="-12.5" width="${width}" height="16" rx="2"/>`,
      `<text x="${LABEL_WIDTH + width + 6}">${figure(value)}</text></g>`,
    ].join('');
  });
  const note = `<tspan class="note" dx="8">${isMoreBetter ? 'more' : 'less'} is better</tspan>`;
  return [`<g transform="translate(${x} ${y})">`, `<text class="title">${title}${note}</text>`, ...lines, '</g>'];
}

export function chart({ tables }) {
  const panels = PANELS.map((each) => ({ ...each, bars: barsOf(each, tables) })).filter(({ bars }) => bars.length > 0);
  const parts = [];
  let y = MARGIN + 12;
  for (let at = 0; at < panels.length; at += 2) {
    const pair = panels.slice(at, at + 2);
    parts.push(...pair.flatMap((each, side) => panel(each, MARGIN + side * (PANEL_WIDTH + GAP), y)));
    y += (Math.max(...pair.map(({ bars }) => bars.length)) + 2) * LINE;
  }
  const height = y + 12;
  const note = 'The gateway has a token, 200 rules and the audit log on. Each peer is shown with its better transport.';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    '<title>The gateway beside a bare relay and other MCP gateways</title>',
    `<style>${STYLE}</style>`,
    `<rect class="paper" x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="8"/>`,
    ...parts,
    `<text class="note" x="${MARGIN}" y="${y - 8}">${note}</text>`,
    '</svg>\n',
  ].join('\n');
}
