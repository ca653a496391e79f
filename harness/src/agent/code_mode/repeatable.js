// Takes chance, the clock and the machine's time zone out of a program.
(seed) => {
  // A Weyl sequence through the MurmurHash3 finaliser.
  Math.random = () => {
    seed = (seed + 0x9e3779b9) | 0;
    let bits = Math.imul(seed ^ (seed >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };

  const { parse, prototype, UTC } = Date;
  // Each reading moves the clock a millisecond, so that a program that waits for it finishes.
  let clock = UTC(2026, 0, 1);
  Date.now = () => clock++;

  const hasZone = /\dZ|\b(Z|UTC?|GMT|[ECMP][SD]T)\b|:\d\d(\.\d+)?\s*[+-]\d/i;
  const isIsoDay = /^\d{4}(-\d\d){0,2}$/;
  Date.parse = (text) => {
    if (hasZone.test(text) || isIsoDay.test(text)) return parse(text);
    return parse(/\dT\d/.test(text) ? `${text}Z` : `${text} UTC`);
  };

  for (const name of Object.getOwnPropertyNames(prototype)) {
    if (name.includes("etUTC")) prototype[name.replace("UTC", "")] = prototype[name];
  }
  prototype.getTimezoneOffset = () => 0;
  prototype.toString = prototype.toLocaleString = prototype.toUTCString;
  prototype.toDateString = prototype.toLocaleDateString = function () {
    return this.toUTCString().slice(0, 16);
  };
  prototype.toTimeString = prototype.toLocaleTimeString = function () {
    return this.toUTCString().slice(17);
  };

  function instant(fields) {
    if (fields.length === 0) return Date.now();
    if (fields.length > 1) return UTC(...fields);
    return typeof fields[0] === "string" ? Date.parse(fields[0]) : fields[0];
  }
  globalThis.Date = prototype.constructor = new Proxy(Date, {
    apply: () => new Date().toString(),
    construct: (target, fields, subclass) => Reflect.construct(target, [instant(fields)], subclass),
  });
};
