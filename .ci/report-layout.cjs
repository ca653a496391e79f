// Opens each report given, at a desktop and a phone width, and fails if the page scrolls sideways or a
// plot's text overlaps other text or leaves its picture. Usage: node report-layout.cjs CHROMIUM REPORT...
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

function findFaults() {
  document.querySelectorAll("details").forEach((fold) => (fold.open = true));
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
  const plots = [...document.querySelectorAll("svg")].filter((plot) => plot.checkVisibility());
  if (plots.length === 0) faults.push("no plot is visible");
  for (const plot of plots) {
    const frame = plot.getBoundingClientRect();
    const labels = [...plot.querySelectorAll("text")].map((text) => [text.textContent.trim(), text.getBoundingClientRect()]);
    labels.forEach(([text, a], index) => {
      if (a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom) {
        faults.push(`"${text}" is clipped`);
      }
      for (const [other, b] of labels.slice(index + 1)) {
        if (a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1) {
          faults.push(`"${text}" overlaps "${other}"`);
        }
      }
    });
  }
  return faults;
}

async function main([executablePath, ...reports]) {
  const browser = await chromium.launch({ executablePath });
  for (const report of reports) {
    for (const width of [1200, 390]) {
      const page = await browser.newPage({ viewport: { width, height: 900 } });
      await page.goto(pathToFileURL(report).href);
      for (const fault of await page.evaluate(findFaults)) {
        console.error(`${report} at ${width} px: ${fault}`);
        process.exitCode = 1;
      }
      await page.close();
    }
  }
  await browser.close();
}

main(process.argv.slice(2));
