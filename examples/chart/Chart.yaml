apiVersion: v2
name: storefront
description: One replica a node, with a disruption budget. Updates need a spare node.
version: 1.0.0
