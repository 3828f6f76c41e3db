"use strict";
// Everything from the cluster reaches the document through textContent or attributes, never as markup.

const DENSE_FROM_PODS = 300;
const DENSE_FROM_NODES = 30;
const PALETTE = [255, 155, 310, 70, 205, 355, 115, 35];
const SILENCE_MILLISECONDS = 10_000;
const RETRY_MILLISECONDS = 2000;
const query = `?token=${encodeURIComponent(new URLSearchParams(location.search).get("token"))}`;
const calm = matchMedia("(prefers-reduced-motion)");
const byId = (id) => document.getElementById(id);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
let colours = {};
let highlighted = null;
let silence;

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
  // Past the palette, steps of the golden angle keep any number of hues apart.
  element.style.setProperty("--hue", PALETTE[colours[workload]] ?? Math.round(colours[workload] * 137.5) % 360);
}

async function ask(path, body) {
  const problem = byId("problem");
  try {
    const reply = await fetch(path + query, { method: "POST", body: JSON.stringify(body) });
    write(problem, "span", await reply.text());
    problem.hidden = reply.ok;
  } catch {
    write(problem, "span", "The sandbox does not answer.");
    problem.hidden = false;
  }
}

function drawButton(parent, selector, verb, subject, onclick) {
  return Object.assign(write(parent, selector, verb), { ariaLabel: `${verb} ${subject}`, onclick });
}

function drawPower(parent, name, nodes) {
  const down = nodes.every((node) => !node.ready);
  const body = { nodes: nodes.map((node) => node.name), down: !down };
  drawButton(parent, ".power", down ? "Bring back" : "Take down", name, () => ask("/power", body));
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
  write(element, ".name", node.name);
  write(element, ".trouble", node.refusal);
  element.classList.toggle("down", !node.ready);
  element.classList.toggle("cordoned", node.ready && node.cordoned);
  const cordon = { node: node.name, cordoned: !node.cordoned };
  drawButton(element, ".cordon", node.cordoned ? "Uncordon" : "Cordon", node.name, () => ask("/cordon", cordon));
  drawButton(element, ".drain", "Drain", node.name, () => ask("/drain", { node: node.name }));
  drawPower(element, node.name, [node]);
  const states = { NotReady: !node.ready, cordoned: node.cordoned, draining: node.draining };
  const badges = [...Object.keys(states).filter((state) => states[state]), ...node.taints];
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
  write(element, ".name", name);
  write(element, ".count", plural(zone.nodes.reduce((sum, node) => sum + node.pods.length, 0), "pod"));
  drawPower(element, name, zone.nodes);
  drawButton(element, ".add", "Add node", `to ${name}`, () => ask("/nodes", { zone: zone.name }));
  fill(element.querySelector(".nodes"), "node", zone.nodes, (node) => node.name, drawNode);
}

function drawObjection(element, { names, objections }) {
  write(element, "b", names);
  fill(element.querySelector("ul"), "item", [...new Set(objections)], String, (item, text) => write(item, "", text));
}

function drawWaiting(element, { workload, pods, reason, nodes = [], nodesLeftOut }) {
  write(element, ".name", `${workload}: ${pods.length === 1 ? pods[0].name : plural(pods.length, "pod")}`);
  drawPods(element.querySelector(".pods"), pods);
  fill(element.querySelector(".objections"), "objection", nodes, (row) => row.names, drawObjection);
  write(element, ".left-out", nodesLeftOut ? `podplan explain has the other ${plural(nodesLeftOut, "node")}.` : "");
  write(element, ".reason", reason);
}

function drawConstraint(element, constraint, pending) {
  const blocking = constraint.hard && pending.some((group) => group.spreadKeys?.includes(constraint.topologyKey));
  const rule = `maxSkew ${constraint.maxSkew}, ${constraint.hard ? "DoNotSchedule" : "ScheduleAnyway"}`;
  write(element, ".key", constraint.topologyKey);
  write(element, ".skew", `skew ${constraint.skew}`);
  write(element, ".rule", blocking ? `${rule}: it keeps a Pending pod off some nodes` : rule);
  element.classList.toggle("blocking", blocking);
  element.classList.toggle("over", constraint.skew > constraint.maxSkew);
  element.classList.toggle("hard", constraint.hard);
  const most = constraint.domains.reduce((top, [, count]) => Math.max(top, count), 1);
  fill(element.querySelector(".domains"), "domain", constraint.domains, ([name]) => name, (row, [name, count]) => {
    write(row, ".name", name);
    write(row, ".count", count);
    row.querySelector(".bar i").style.width = `${(100 * count) / most}%`;
  });
}

function drawWorkloadActions(element, { id, kind, namespace, name, desired, restartable, scalable }) {
  const target = { kind, namespace, name };
  drawButton(element, ".restart", "Restart", id, () => ask("/restart", target)).hidden = !restartable;
  const form = element.querySelector(".scale");
  const { replicas } = form.elements;
  form.hidden = !scalable;
  drawButton(form, "button", "Scale", id, null);
  replicas.ariaLabel = `Replicas of ${id}`;
  // The default shows until the user types, and again after a reset.
  if (replicas.defaultValue !== String(desired)) replicas.defaultValue = desired;
  form.onsubmit = async (event) => {
    event.preventDefault();
    await ask("/scale", { ...target, replicas: replicas.valueAsNumber });
    form.reset();
  };
}

function drawWorkload(element, workload, pending) {
  colour(element, workload.id);
  write(element, ".name", workload.name).title = workload.id;
  write(element, ".count", `${workload.stuck ? "stuck, " : ""}${workload.ready}/${workload.desired} ready`);
  write(element, ".kind", `${workload.kind} in ${workload.namespace}`);
  write(element, ".progress", workload.progress);
  write(element, ".trouble", workload.trouble);
  drawWorkloadActions(element, workload);
  element.classList.toggle("stuck", workload.stuck);
  element.classList.toggle("short", workload.ready < workload.desired);
  fill(element.querySelector(".revisions"), "revision", workload.revisions, (each) => each.number, (row, each) => {
    row.title = `Revision ${each.number}`;
    write(row, ".pod", each.number).classList.toggle("old", each.old);
    write(row, ".count", plural(each.pods, "pod"));
  });
  const keyOf = (constraint) => `${constraint.topologyKey} ${constraint.hard}`;
  const own = pending.filter((group) => group.workload === workload.id);
  fill(element.querySelector(".constraints"), "constraint", workload.constraints, keyOf, (row, constraint) => {
    drawConstraint(row, constraint, own);
  });
  element.onmouseenter = element.onfocus = () => highlight(workload.id);
  element.onmouseleave = element.onblur = () => highlight(null);
}

function drawEvent(element, event) {
  element.classList.toggle("warning", event.warning);
  write(element, ".reason", event.reason);
  write(element, ".about", event.about);
  write(element, ".age", event.age);
  write(element, ".times", event.count > 1 ? `×${event.count}` : "");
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

  colours = view.colours;
  document.body.classList.toggle("dense", dense);
  write(document, "#summary", `${plural(nodes.length, "node")} · ${plural(bound, "pod")} placed · ${waiting} Pending`);
  fill(byId("workloads"), "workload", view.workloads, (workload) => workload.id, (card, workload) => {
    drawWorkload(card, workload, view.pending);
  });
  fill(byId("zones"), "zone", view.zones, (zone) => zone.name, drawZone);
  fill(byId("pending"), "waiting", view.pending, (group) => group.pods[0].uid, drawWaiting);
  fill(byId("events"), "event", view.events, (event) => event.uid, drawEvent);
  highlight(highlighted in colours ? highlighted : null);
  if (moving) animateFrom(before);
}

function showLink(live) {
  write(document, "#link", live ? "Live" : "Disconnected").classList.toggle("live", live);
  byId("lost").hidden = live;
  // A sandbox that is suspended, or behind a tunnel that broke, falls silent without closing the connection.
  clearTimeout(silence);
  if (live) silence = setTimeout(showLink, SILENCE_MILLISECONDS, false);
}

function connect() {
  const socket = new WebSocket(`ws://${location.host}/view${query}`);
  socket.onmessage = ({ data }) => {
    showLink(true);
    if (data) draw(JSON.parse(data));
  };
  socket.onclose = () => {
    showLink(false);
    setTimeout(connect, RETRY_MILLISECONDS);
  };
}

byId("add-zone").onsubmit = (event) => {
  event.preventDefault();
  ask("/nodes", { zone: event.target.elements.zone.value.trim() });
};
document.querySelector("#problem button").onclick = () => (byId("problem").hidden = true);
connect();
