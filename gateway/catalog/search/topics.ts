import { stem } from './terms.ts';

/**
 * People name the particular thing that they want, and a tool's description names its topic. Each key has the words of one
 * topic, and its value has words that imply it. The list is general knowledge: do not add words from a benchmark's queries.
 */
const TOPICS = {
  'weather forecast': 'rain snow wind storm temperature humidity sunny cloudy climate',
  'finance financial':
    'stock share bond dividend earnings invest investment portfolio trading ticker fund etf nasdaq crypto',
  'cryptocurrency crypto blockchain': 'bitcoin btc ethereum eth solana wallet nft defi',
  'currency exchange': 'dollar euro yen pound rupee yuan usd eur gbp jpy cny',
  'payment billing': 'invoice refund charge subscription receipt',
  'shopping product': 'buy purchase order price cheap discount coupon brand store cart',
  'travel trip':
    'flight hotel vacation holiday itinerary airline airport tour tourist destination accommodation sightseeing',
  'map location': 'route direction address distance nearby coordinates latitude longitude geocode',
  'food restaurant recipe': 'cook meal dinner lunch breakfast dish cuisine ingredient eat',
  'health medical': 'disease symptom drug medicine doctor patient treatment clinical',
  fitness: 'exercise workout gym diet calorie nutrition',
  news: 'headline newspaper breaking trending',
  'music audio': 'song album playlist singer band lyrics',
  video: 'movie film clip youtube subtitle',
  game: 'play player puzzle',
  sport: 'football soccer basketball baseball tennis league nba nfl',
  book: 'novel author isbn ebook',
  'research academic': 'paper journal citation scholar arxiv doi literature study',
  'education course learn': 'lesson tutorial student teach exam',
  'job career': 'hire recruit resume cv salary employer vacancy',
  'law legal': 'court lawyer attorney statute regulation contract',
  'property house': 'apartment rent mortgage estate',
  'calendar event': 'meeting appointment schedule agenda reminder',
  'time date': 'today tomorrow yesterday timezone clock',
  'message chat': 'slack discord telegram sms dm',
  'translate language': 'english spanish french german chinese japanese korean',
  'calculate math': 'sum multiply divide equation formula percentage arithmetic',
  'chart diagram': 'plot graph visualize histogram flowchart',
  image: 'png jpg jpeg svg gif screenshot logo icon',
  document: 'pdf docx report',
  'spreadsheet excel': 'xlsx csv worksheet workbook',
  'presentation slide': 'ppt pptx powerpoint deck',
  file: 'txt md csv json yaml',
  database: 'postgres postgresql mysql sqlite mongodb redis',
  container: 'docker kubernetes pod',
  'browser page': 'click scroll navigate tab',
  code: 'python javascript typescript java rust script function',
  memory: 'remember recall forget',
};

const IMPLIED = new Map<string, string[]>();
for (const [topic, particulars] of Object.entries(TOPICS)) {
  const general = topic.split(' ').map(stem);
  for (const term of [...general, ...particulars.split(' ').map(stem)])
    IMPLIED.set(term, [...(IMPLIED.get(term) ?? []), ...general.filter((other) => other !== term)]);
}

export function topicsOf(term: string): string[] {
  return IMPLIED.get(term) ?? [];
}
