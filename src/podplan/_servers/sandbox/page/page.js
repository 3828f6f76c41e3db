"use strict";
// Everything from the cluster reaches the document through textContent or attributes, never as markup.

const DENSE_FROM_PODS = 300;
const DENSE_FROM_NODES = 30;
const PALETTE = [255, 155, 310, 70, 205, 355, 115, 35];
const query = `?token=${encodeURIComponent(new URLSearchParams(location.search).get("token"))}`;
const calm = matchMedia("(prefers-reduced-motion)");
const byId = (id) => document.getElementById(id);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const hues = new Map();
let highlighted = null;

function write(parent, selector, text) {
  const element = selector ? parent.querySelector(selector) : parent;
  if (element.textContent !== String(text)) element.textContent = text;
  return element;
}

/** Makes a container's children match a list, keeping the elements that are there so that focus and motion last. */
function fill(container, template, items, keyOf, update) {
  const spare = new Map([...container.children].map((child) => [child.dataset.key, child]));
  const wanted = items.map((item) => {
    const key = String(keyOf(item));
    const element = spare.get(key) ?? byId(template).content.firstElementChild.cloneNode(true);
    spare.delete(key);
    element.dataset.key = key;
    update(element, item);
    return element;
  });
  spare.forEach((element) => element.remove());
  let next = container.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = next.nextElementSibling;
    else container.insertBefore(element, next);
  }
}

function colour(element, workload) {
  if (!hues.has(workload)) {
    const taken = new Set(hues.values());
    // Past the palette, steps of the golden angle keep any number of hues apart.
    hues.set(workload, PALETTE.find((hue) => !taken.has(hue)) ?? Math.round(hues.size * 137.5) % 360);
  }
  element.style.setProperty("--hue", hues.get(workload));
}

async function ask(path, body) {
  const problem = byId("problem");
  try {
    const reply = await fetch(path + query, { method: "POST", body: JSON.stringify(body) });
    write(problem, "", await reply.text()).hidden = reply.ok;
  } catch {
    write(problem, "", "The sandbox does not answer.").hidden = false;
  }
}

function drawPower(button, name, nodes) {
  const down = nodes.every((node) => !node.ready);
  write(button, "", down ? "Bring back" : "Take down");
  button.ariaLabel = `${button.textContent} ${name}`;
  button.onclick = () => ask("/power", { nodes: nodes.map((node) => node.name), down: !down });
}

function drawPods(container, pods) {
  fill(container, "pod", pods, (pod) => pod.uid, (element, pod) => {
    element.className = `pod ${pod.state}${pod.old ? " old" : ""}`;
    element.dataset.workload = pod.workload;
    element.title = `${pod.name}: ${pod.state}${pod.revision ? `, revision ${pod.revision}` : ""}`;
    write(element, "", pod.revision || "");
    colour(element, pod.workload);
  });
}

function drawNode(element, node) {
  write(element, ".name", node.name).title = node.name;
  element.classList.toggle("down", !node.ready);
  element.classList.toggle("cordoned", node.ready && node.cordoned);
  drawPower(element.querySelector(".power"), node.name, [node]);
  const badges = [...(node.ready ? [] : ["NotReady"]), ...(node.cordoned ? ["cordoned"] : []), ...node.taints];
  fill(element.querySelector(".badges"), "badge", badges, String, (badge, text) => write(badge, "", text));
  drawPods(element.querySelector(".pods"), node.pods);
  for (const resource of ["cpu", "memory"]) {
    const label = element.querySelector(`.${resource}`);
    label.title = `${Math.round(node[resource] * 100)}% of ${resource} is requested`;
    label.lastElementChild.value = node[resource];
  }
}

function drawZone(element, zone) {
  const name = zone.name || "no zone";
  write(element, ".name", name).title = name;
  write(element, ".count", plural(zone.nodes.reduce((sum, node) => sum + node.pods.length, 0), "pod"));
  drawPower(element.querySelector(".power"), name, zone.nodes);
  const add = element.querySelector(".add");
  add.ariaLabel = `Add node to ${name}`;
  add.onclick = () => ask("/nodes", { zone: zone.name });
  fill(element.querySelector(".nodes"), "node", zone.nodes, (node) => node.name, drawNode);
}

function drawWaiting(element, group) {
  write(element, ".name", `${group.workload}: ${plural(group.pods.length, "pod")}`);
  const [, cause, afterthought] = group.reason.match(/^(.*?)((?:no new claims to deallocate, )?preemption: .*)?$/s);
  write(element, ".cause", cause);
  write(element, ".afterthought", afterthought ?? "");
  drawPods(element.querySelector(".pods"), group.pods);
}

function drawConstraint(element, constraint) {
  write(element, ".key", constraint.topologyKey).title = constraint.topologyKey;
  write(element, ".skew", `skew ${constraint.skew}`);
  write(element, ".rule", `maxSkew ${constraint.maxSkew}, ${constraint.hard ? "DoNotSchedule" : "ScheduleAnyway"}`);
  element.classList.toggle("over", constraint.skew > constraint.maxSkew);
  element.classList.toggle("hard", constraint.hard);
  const most = constraint.domains.reduce((top, [, count]) => Math.max(top, count), 1);
  fill(element.querySelector(".domains"), "domain", constraint.domains, ([name]) => name, (row, [name, count]) => {
    write(row, ".name", name).title = name;
    write(row, ".count", count);
    row.querySelector(".bar i").style.width = `${(100 * count) / most}%`;
  });
}

function drawWorkload(element, workload) {
  colour(element, workload.id);
  write(element, ".name", workload.name).title = workload.id;
  write(element, ".count", `${workload.ready}/${workload.desired} ready`);
  write(element, ".kind", `${workload.kind} in ${workload.namespace}`);
  write(element, ".trouble", workload.trouble);
  element.classList.toggle("short", workload.ready < workload.desired);
  fill(element.querySelector(".revisions"), "revision", workload.revisions, (each) => each.number, (row, each) => {
    row.title = `Revision ${each.number}`;
    write(row, ".pod", each.number).classList.toggle("old", each.old);
    write(row, ".count", plural(each.pods, "pod"));
  });
  const keyOf = (constraint) => `${constraint.topologyKey} ${constraint.hard}`;
  fill(element.querySelector(".constraints"), "constraint", workload.constraints, keyOf, drawConstraint);
  element.onmouseenter = element.onfocus = () => highlight(workload.id);
  element.onmouseleave = element.onblur = () => highlight(null);
}

function drawEvent(element, event) {
  element.classList.toggle("warning", event.warning);
  write(element, ".reason", event.reason);
  write(element, ".about", event.about).title = event.about;
  write(element, ".message", event.message);
}

const placedPods = () => [...document.querySelectorAll(".pods .pod")];

function highlight(workload) {
  highlighted = workload;
  for (const pod of placedPods()) pod.classList.toggle("dimmed", workload !== null && pod.dataset.workload !== workload);
}

/** Slides each pod from where it was, a Pending one to its node, and grows the new ones. */
function animateFrom(before) {
  const moves = placedPods().map((pod) => [pod, before.get(pod.dataset.key), pod.getBoundingClientRect()]);
  for (const [pod, from, to] of moves) {
    if (from && from.x === to.x && from.y === to.y) continue;
    const start = from ? `translate(${from.x - to.x}px, ${from.y - to.y}px)` : "scale(0)";
    pod.animate({ transform: [start, "none"] }, { duration: 250, easing: "ease-out" });
  }
}

function draw(view) {
  const nodes = view.zones.flatMap((zone) => zone.nodes);
  const bound = nodes.reduce((sum, node) => sum + node.pods.length, 0);
  const waiting = view.pending.reduce((sum, group) => sum + group.pods.length, 0);
  const dense = bound + waiting >= DENSE_FROM_PODS || nodes.length >= DENSE_FROM_NODES;
  const moving = !dense && !calm.matches;
  const before = new Map(moving ? placedPods().map((pod) => [pod.dataset.key, pod.getBoundingClientRect()]) : []);
  const ids = new Set(view.workloads.map((workload) => workload.id));

  for (const id of hues.keys()) if (!ids.has(id)) hues.delete(id);
  document.body.classList.toggle("dense", dense);
  write(document, "#summary", `${plural(nodes.length, "node")} · ${plural(bound, "pod")} placed · ${waiting} Pending`);
  fill(byId("workloads"), "workload", view.workloads, (workload) => workload.id, drawWorkload);
  fill(byId("zones"), "zone", view.zones, (zone) => zone.name, drawZone);
  fill(byId("pending"), "waiting", view.pending, (group) => `${group.workload} ${group.reason}`, drawWaiting);
  fill(byId("events"), "event", view.events, (event) => event.uid, drawEvent);
  highlight(ids.has(highlighted) ? highlighted : null);
  if (moving) animateFrom(before);
}

function showLink(live) {
  write(document, "#link", live ? "Live" : "Disconnected").classList.toggle("live", live);
}

byId("add-zone").onsubmit = (event) => {
  event.preventDefault();
  ask("/nodes", { zone: event.target.elements.zone.value.trim() });
};

const stream = new EventSource(`/view${query}`);
stream.onerror = () => showLink(false);
stream.onmessage = (message) => {
  showLink(true);
  draw(JSON.parse(message.data));
};
