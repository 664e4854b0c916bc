import type { TextFormat } from './format.js';

export const smiQueryXml: TextFormat = {
  kind: 'text',
  recognises: (lines) => lines.some((line) => line.includes('<nvidia_smi_log>')),
  // No other file needs the parser, so it is loaded only now.
  async open(context) {
    const { XmlReader } = await import('./smi-xml-reader.js');
    return new XmlReader(context);
  },
};
