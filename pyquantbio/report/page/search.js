// Finds genes by name or ID, and by nothing else.

const folded = (text) => text.trim().toLowerCase();
const unversioned = (key) => key.replace(/^(ens[a-z]*\d+)\.\d+$/, "$1");

class Search {
  constructor({ names, ids }) {
    this.keys = [names, ids].filter(Boolean).map((texts) => texts.map(folded));
    this.byKey = new Map();
    for (const keys of this.keys) {
      keys.forEach((key, gene) => {
        const plain = unversioned(key);
        this.byKey.has(plain) ? this.byKey.get(plain).push(gene) : this.byKey.set(plain, [gene]);
      });
    }
  }

  exact(term) {
    return this.byKey.get(unversioned(folded(term))) ?? [];
  }

  // `closeness` maps a gene to 0 for an exact match, 1 for the same start, and 2 for a match inside.
  // `unknown` has the names of a list that no gene has.
  find(query) {
    const closeness = new Map();
    const phrase = folded(query);
    for (const keys of this.keys) {
      keys.forEach((key, gene) => {
        const at = key.indexOf(phrase);
        if (at >= 0) closeness.set(gene, Math.min(at ? 2 : 1, closeness.get(gene) ?? 2));
      });
    }
    for (const gene of this.exact(query)) closeness.set(gene, 0);
    return closeness.size || !/[\s,;]/.test(query) ? { closeness, unknown: [] } : this.listed(query);
  }

  // A name may hold commas or spaces, so a piece is cut further only if no gene has it as its name.
  listed(query) {
    let terms = [query];
    for (const separator of [/[\r\n\t]+/, /[,;]/, /\s+/]) {
      terms = terms.flatMap((term) => (this.exact(term).length ? [term] : term.split(separator)));
    }
    terms = [...new Set(terms.map((term) => (this.exact(term).length ? term : term.trim().replace(/^["'](.*)["']$/, "$1"))))];
    return {
      closeness: new Map(terms.flatMap((term) => this.exact(term)).map((gene) => [gene, 0])),
      unknown: terms.filter((term) => term && !this.exact(term).length),
    };
  }
}
