import type { VNode } from 'preact';

const PATHS = {
  servers: 'M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.01M6 14h.01',
  approvals: 'M3 11l2.5-7h9L17 11v5H3zM3 11h4l1 2h4l1-2h4',
  activity: 'M2 10h3.5L8 4l4 12 2.5-6H18',
  tools: 'M3.5 3.5h5v5h-5zM11.5 3.5h5v5h-5zM3.5 11.5h5v5h-5zM14 11.5v5M11.5 14h5',
  policy: 'M10 2.5l6 2v5c0 4-2.5 6.5-6 8-3.5-1.5-6-4-6-8v-5zM7.5 10l2 2 3-4',
  members:
    'M7.5 3.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M2 16.5c0-3 2.5-4.5 5.5-4.5s5.5 1.5 5.5 4.5M13 4a2.7 2.7 0 0 1 0 5M15 12.3c2 .6 3 2 3 4.2',
  colony: 'M10 2.5l6.5 3.75v7.5L10 17.5l-6.5-3.75v-7.5zM10 7l2.6 1.5v3L10 13l-2.6-1.5v-3z',
  community: 'M3 4h14v9.5H9.5L6 16.5v-3H3zM6.5 7.3h7M6.5 10.2h4',
  'sign-ins': 'M9.5 10.5a3.5 3.5 0 1 0-5 5 3.5 3.5 0 0 0 5-5L16.5 3.5M14 6l2.5 2.5',
  search: 'M13 13a5.3 5.3 0 1 0-7.5-7.5A5.3 5.3 0 0 0 13 13l4 4',
  chevron: 'M8 5l5 5-5 5',
  leave: 'M8 3.5H4v13h4M8.5 10H17m-3-3l3 3-3 3',
  system: 'M3 4h14v9H3zM7 16.5h6M10 13v3.5',
  light:
    'M10 7a3 3 0 1 0 0 6 3 3 0 0 0 0-6M10 2.5V4M10 16v1.5M2.5 10H4M16 10h1.5M4.7 4.7l1 1M14.3 14.3l1 1M4.7 15.3l1-1M14.3 5.7l1-1',
  dark: 'M16.5 11.5A6.7 6.7 0 1 1 8.5 3.5a5.8 5.8 0 0 0 8 8',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
