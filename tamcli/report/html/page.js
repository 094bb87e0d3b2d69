"use strict";
(() => {
  const axis = {
    automargin: true, gridcolor: "#eef2f6", zeroline: false, showline: true, linecolor: "#cbd5e1",
    title: { font: { size: 12, color: "#64748b" }, standoff: 10 },
  };
  const template = {
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#334155" },
      title: { x: 0, xref: "paper", font: { size: 13, weight: 600 } },
      margin: { l: 64, r: 28, t: 28, b: 28 },
      modebar: { orientation: "v", color: "#cbd5e1", activecolor: "#64748b", bgcolor: "rgba(0,0,0,0)" },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
      hovermode: "x unified", xaxis: axis, yaxis: axis,
    },
  };
  const config = {
    responsive: true, displaylogo: false, doubleClick: "autosize", modeBarButtons: [["toImage", "pan2d", "zoom2d", "autoScale2d"]],
  };

  // Filling between two lines would bridge their gaps, so each unbroken stretch gets its own outline.
  function outline({ band: [low, high], ...trace }, at) {
    const x = [], y = [];
    for (let end = 0, start = 0; end <= at.length; end++) {
      if (low[end] != null && high[end] != null) continue;
      for (let i = start; i < end; i++) { x.push(at[i]); y.push(high[i]); }
      for (let i = end - 1; i >= start; i--) { x.push(at[i]); y.push(low[i]); }
      if (end > start) { x.push(null); y.push(null); }
      start = end + 1;
    }
    return { ...trace, x, y, fill: "toself", mode: "lines", line: { width: 1, color: trace.fillcolor }, hoverinfo: "skip" };
  }

  function draw(chart, figures) {
    for (const old of chart.querySelectorAll(".plot")) { Plotly.purge(old); old.remove(); }
    for (const { data, x, layout } of structuredClone(figures)) {
      const plot = chart.appendChild(Object.assign(document.createElement("div"), { className: "plot" }));
      plot.style.height = `${layout.height}px`;
      const traces = data.map((trace) => (trace.band ? outline(trace, x) : x ? { x, ...trace } : trace));
      Plotly.newPlot(plot, traces, { template, ...layout }, config);
    }
  }

  for (const chart of document.querySelectorAll(".chart")) {
    const views = JSON.parse(chart.querySelector("script").textContent);
    const menu = chart.querySelector("select");
    const show = () => draw(chart, views[menu?.selectedIndex ?? 0]);
    menu?.addEventListener("change", show);
    setTimeout(show); // The text appears first, and one broken chart spoils no other.
  }
})();
