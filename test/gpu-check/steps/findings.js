/**
 * @import { Finding, FindingCode, Report } from 'gpuscope'
 * @import { Judge } from '../judge.js'
 */

/**
 * Checks that a report has a finding, and gives those that it has of that code.
 * @template {FindingCode} Code
 * @param {Judge} judge
 * @param {string} name
 * @param {Report} report
 * @param {Code} code
 */
export function expectFinding(judge, name, report, code) {
  judge.keep({ report });
  const found = report.findings.filter((finding) => finding.code === code);
  const doubts = report.undecided.filter((note) => note.code === code).map(({ message }) => message);
  const said =
    found.length > 0 ? found.map(({ summary }) => summary) : [`There is no ${code} finding.`, ...doubts];
  judge.expect(name, found.length > 0, said.join(' '));
  return /** @type {Extract<Finding, { code: Code }>[]} */ (found);
}
