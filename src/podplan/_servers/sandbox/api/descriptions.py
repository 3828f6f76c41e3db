"""What `kubectl explain` says of the fields that decide placement, by type and field."""

from podplan._kube.objects.pod import PREFERRED, REQUIRED

DESCRIPTIONS: dict[str, dict[str, str]] = {
    "core/v1.PodSpec": {
        "affinity": "Rules about which nodes, and which other pods, this pod must or should be near.",
        "nodeName": "The pod's node. Setting it yourself bypasses the scheduler.",
        "nodeSelector": "Labels that a node must have, all of them, to take the pod.",
        "priorityClassName": "Gives the pod its priority. A pod that fits nowhere may preempt pods of lower priority.",
        "schedulingGates": "While any is left, the scheduler ignores the pod.",
        "tolerations": "The taints that do not keep this pod off a node. They allow; they do not attract.",
        "topologySpreadConstraints": "How evenly a group of pods is spread over zones, nodes or other domains.",
    },
    "core/v1.Affinity": {
        "nodeAffinity": "Chooses nodes by their labels.",
        "podAffinity": "Draws the pod to domains that hold certain pods.",
        "podAntiAffinity": "Keeps the pod out of domains that hold certain pods, and those pods out of its own.",
    },
    **{
        f"core/v1.{kind}": {
            REQUIRED: f"{rule} Checked only when the pod is scheduled.",
            PREFERRED: "Terms that change a node's score by their weight, and exclude no node.",
        }
        for kind, rule in (
            ("NodeAffinity", "A node must match one of the terms."),
            ("PodAffinity", "The node's domain must hold a pod that matches every term."),
            ("PodAntiAffinity", "The node's domain may hold no pod that matches a term, not even a terminating one."),
        )
    },
    "core/v1.PodAffinityTerm": {
        "labelSelector": "The pods that the term is about.",
        "matchLabelKeys": "Narrows the selector to pods that have this pod's values for these labels.",
        "mismatchLabelKeys": "Narrows the selector to pods that lack this pod's values for these labels.",
        "namespaces": "Where to look, besides namespaceSelector. With neither, in the pod's own namespace.",
        "topologyKey": "A node label. Nodes with one value of it make one domain.",
    },
    "core/v1.TopologySpreadConstraint": {
        "labelSelector": "The pods that are counted, in the pod's own namespace. Terminating pods are not.",
        "matchLabelKeys": "Counts only pods that have this pod's values for these labels, such as pod-template-hash.",
        "maxSkew": "How many more pods the chosen domain may hold, with this one, than the emptiest domain.",
        "minDomains": "With fewer domains than this, the emptiest is taken to hold no pod.",
        "nodeAffinityPolicy": "Honor, the default, counts only nodes that the pod's affinity allows. Or Ignore.",
        "nodeTaintsPolicy": "Ignore, the default, also counts nodes whose taints keep the pod off. Or Honor.",
        "topologyKey": "A node label. Nodes with one value of it make one domain.",
        "whenUnsatisfiable": "DoNotSchedule leaves the pod Pending; ScheduleAnyway only scores nodes.",
    },
    "core/v1.Toleration": {
        "effect": "NoSchedule, PreferNoSchedule or NoExecute; empty for all three.",
        "key": "The taint's key; empty, with Exists, for every key.",
        "operator": "Equal, the default, compares the value. Exists takes any.",
        "tolerationSeconds": "How long the pod stays on a node with a matching NoExecute taint; unset for ever.",
        "value": "The taint's value, for Equal.",
    },
    "core/v1.Taint": {
        "effect": "NoSchedule keeps new pods off, PreferNoSchedule lowers the score, and NoExecute also evicts.",
    },
    "core/v1.ResourceRequirements": {
        "limits": "The most that may be used. A limit with no request is also the request.",
        "requests": "What the scheduler sets aside on the node, whatever is really used.",
    },
    "apps/v1.RollingUpdateDeployment": {
        "maxSurge": "How many pods there may be above the replicas. A percentage rounds up; 25% by default.",
        "maxUnavailable": "How many replicas may be unavailable. A percentage rounds down; 25% by default.",
    },
    "policy/v1.PodDisruptionBudgetSpec": {
        "maxUnavailable": "An eviction is refused if it would leave more pods than this not ready.",
        "minAvailable": "An eviction is refused if it would leave fewer ready pods than this.",
    },
}
