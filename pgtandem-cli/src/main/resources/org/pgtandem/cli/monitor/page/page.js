// Fetches /view every second and renders it. A stale value is never shown as current.

import { BYTES, Chart, RATE, SECONDS } from './chart.js';
import { bytes, clock, count, dateAndClock, duration, element, percent, withCommands } from './text.js';

const PAUSE_MILLIS = 1000;
const PATIENCE_MILLIS = 5000;
const MOST_NAMED = 10;
const UNKNOWN = '–';

const byId = (id) => document.getElementById(id);
const query = { span: 'minutes', filter: '', state: '', page: 0 };
const charts = Object.entries({
  lag_seconds: SECONDS,
  changes_per_second: RATE,
  copied_rows_per_second: RATE,
  retained_wal_bytes: BYTES,
}).map(([field, scale]) => new Chart(byId(field).querySelector('svg'), field, scale));

let lastView = { kind: '', name: 'pgtandem', history: [], ddl: [] };
let lastRequest = 0;
let timer;

async function refresh() {
  clearTimeout(timer);
  const request = ++lastRequest;
  const view = await fetchView().catch(viewWithoutServer);
  if (request !== lastRequest) return;
  timer = setTimeout(refresh, PAUSE_MILLIS);
  show(view);
}

async function fetchView() {
  const response = await fetch(`view?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(PATIENCE_MILLIS) });
  lastView = await response.json();
  return lastView;
}

/** Returns the view to show while the server is unreachable, which keeps only the historical data. */
function viewWithoutServer() {
  const { kind, name, now, history, step_seconds, ddl } = lastView;
  const error = {
    message: `pgtandem does not answer${now ? `; it last did at ${clock(now)}` : ''}`,
    hint: 'It may have stopped. `pgtandem status` works without it.',
  };
  return { kind, name, now, history, step_seconds, ddl, error };
}

function show(view) {
  showHeader(view);
  showFigures(view);
  showList('notices', notices(view), notice);
  showProgress(view);
  showPager(view);
  showList('tables', view.status?.tables ?? [], tableRow);
  showList('ddl', view.ddl.length ? view.ddl : [null], ddlEntry);
}

// Updates a node only if its text has changed, so that the user's text selection survives.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const shownLists = new Map();

function showList(id, items, render) {
  const content = JSON.stringify(items);
  if (shownLists.get(id) !== content) byId(id).replaceChildren(...items.map(render));
  shownLists.set(id, content);
}

function showHeader({ kind, name, status, error, age_seconds: age }) {
  const state = status?.state ?? (error ? 'unknown' : 'starting');
  document.title = `${state} · ${name} · pgtandem`;
  setText(byId('kind'), `pgtandem ${kind.toLowerCase()}`);
  setText(byId('name'), name);
  setText(byId('state'), state);
  byId('state').dataset.tone = state;
  setText(byId('facts'), status ? facts(status).filter(Boolean).join('  ·  ') : '');
  setText(byId('age'), age == null ? '' : `The status was read ${duration(age)} ago.`);
}

function facts(status) {
  const conflicts = Object.entries(status.conflicts).filter(([, figure]) => figure > 0);
  return [
    status.reversed && 'in reverse, from --target to --source',
    status.position && `at ${status.position}`,
    status.sequence_count > 0 && several(status.sequence_count, 'sequence'),
    conflicts.length > 0 && `conflicts: ${conflicts.map(([kind, figure]) => `${count(figure)} ${kind}`).join(', ')}`,
  ];
}

function several(figure, noun) {
  return `${count(figure)} ${noun}${figure === 1 ? '' : 's'}`;
}

function showFigures(view) {
  const figures = { ...view, ...view.status };
  const remarks = {
    lag_seconds: figures.lag_bytes == null ? '' : `${bytes(figures.lag_bytes)} of WAL`,
    changes_per_second: 'rows a second',
    copied_rows_per_second: 'rows a second',
    retained_wal_bytes: 'on the source',
  };
  for (const chart of charts) {
    const figure = figures[chart.field];
    setText(byId(chart.field).querySelector('strong'), figure == null ? UNKNOWN : chart.scale.text(figure));
    setText(byId(chart.field).querySelector('span'), remarks[chart.field]);
    chart.show(view);
  }
}

function notices({ status, error, standby }) {
  const problem = error ?? status?.error;
  const lines = (tone, texts) => (texts?.length ? [{ tone, text: texts.join('\n') }] : []);
  const naming = (tone, title, names) => lines(tone, names?.length ? [`${title}: ${some(names)}`] : []);
  return [
    ...(problem ? [{ tone: 'error', problem }] : []),
    ...lines('warning', status?.warnings),
    ...naming('warning', 'May differ from the source until `pgtandem verify --repair`', status?.needs_verify),
    ...lines('note', status?.waiting_for.map((cause) => `Waiting for ${cause}`)),
    ...lines('note', standby ? ['This process is a standby. The one that does the work has the rates and the DDL.'] : []),
    ...naming('note', 'Not streamed, and refreshed only by wait', status?.copied_once),
  ];
}

function some(names) {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(', ') + (more > 0 ? ` and ${count(more)} more` : '');
}

function notice({ tone, text, problem }) {
  return element('div', { class: 'notice', 'data-tone': tone }, ...(problem ? explain(problem) : withCommands(text)));
}

function explain({ message, detail, table, key, position, conflict, hint }) {
  const parts = Object.entries({
    Cause: detail,
    Table: table,
    Key: key,
    'Source row': conflict?.source_row,
    'Target row': conflict?.target_row,
    Transaction: conflict && [`${conflict.xid} at ${position}`, ...conflict.changes].join(', '),
    Next: hint ?? 'If it lasts, see the log and `pgtandem status`.',
  }).filter(([, text]) => text);
  const terms = parts.flatMap(([label, text]) => [
    element('dt', {}, label),
    element('dd', {}, ...(label === 'Next' ? withCommands(text) : [text])),
  ]);
  return [element('h3', {}, message), element('dl', {}, ...terms)];
}

function showProgress({ status, table_counts: counts, copied_fraction: fraction }) {
  const total = Object.values(counts ?? {}).reduce((sum, figure) => sum + figure, 0);
  const done = counts?.ready === total;
  const remaining = [
    'ready',
    !done && `${percent(fraction)} copied`,
    status?.pending_schema_steps > 0 && `${several(status.pending_schema_steps, 'schema step')} to go`,
  ];
  setText(byId('ready'), status ? `${count(counts.ready)} of ${count(total)}` : UNKNOWN);
  setText(byId('remaining'), status ? remaining.filter(Boolean).join(', ') : '');
  byId('overall').value = fraction ?? 0;
  byId('overall').dataset.tone = counts?.blocked ? 'blocked' : done ? 'ready' : 'copying';
  for (const button of byId('states').children) {
    setText(button.querySelector('b'), status ? count(counts[button.value] ?? total) : '');
  }
}

function showPager({ status, page, first, matching }) {
  const last = status ? first + status.tables.length : 0;
  const range = matching ? `${count(first + 1)} to ${count(last)} of ${count(matching)}` : 'No tables to show.';
  query.page = page ?? query.page;
  setText(byId('range'), status ? range : 'The tables are not known now.');
  byId('pager').hidden = !status || status.tables.length === matching;
  byId('previous').disabled = first === 0;
  byId('next').disabled = last === matching;
}

function tableRow({ name, state, error, copied_fraction, copied_rows, size_bytes }) {
  const fraction = state === 'ready' ? 1 : Math.min(1, copied_fraction);
  const cause = error ? [element('div', { class: 'cause', title: error.hint ?? '' }, error.message)] : [];
  return element(
    'tr',
    { 'data-tone': state },
    element('td', {}, name, ...cause),
    element('td', {}, element('span', { class: 'pill' }, state)),
    element('td', {}, element('progress', { value: fraction }), element('span', { class: 'quiet' }, percent(fraction))),
    element('td', { class: 'number' }, count(copied_rows)),
    element('td', { class: 'number' }, bytes(size_bytes)),
  );
}

function ddlEntry(command) {
  return command
    ? element('li', {}, element('time', {}, dateAndClock(command.time)), element('code', {}, command.statement))
    : element('li', { class: 'quiet' }, 'None since this process started.');
}

function ask(change) {
  Object.assign(query, change);
  refresh();
}

function onChoice(id, change) {
  const buttons = [...byId(id).children];
  for (const chosen of buttons) {
    chosen.addEventListener('click', () => {
      buttons.forEach((button) => button.setAttribute('aria-pressed', button === chosen));
      ask(change(chosen.value));
    });
  }
}

onChoice('spans', (span) => ({ span }));
onChoice('states', (state) => ({ state, page: 0 }));
byId('filter').addEventListener('input', (event) => ask({ filter: event.target.value.trim(), page: 0 }));
byId('previous').addEventListener('click', () => ask({ page: query.page - 1 }));
byId('next').addEventListener('click', () => ask({ page: query.page + 1 }));
// Refresh at once when the tab is shown, because browsers slow the timers of a hidden tab.
document.addEventListener('visibilitychange', refresh);
refresh();
