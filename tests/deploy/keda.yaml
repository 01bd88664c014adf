# Our own schemas for the fields of KEDA that the manifests use. Unlike KEDA's, they also check a trigger's metadata.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scaledobjects.keda.sh
spec:
  group: keda.sh
  scope: Namespaced
  names: {kind: ScaledObject, plural: scaledobjects}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [scaleTargetRef, triggers]
              properties:
                scaleTargetRef: &reference
                  type: object
                  required: [name]
                  properties: {name: {type: string}}
                minReplicaCount: {type: integer}
                maxReplicaCount: {type: integer}
                pollingInterval: {type: integer}
                cooldownPeriod: {type: integer}
                triggers:
                  type: array
                  items:
                    type: object
                    required: [type, metadata]
                    properties:
                      type: {type: string, enum: [redis]}
                      authenticationRef: *reference
                      metadata:
                        type: object
                        required: [listName, addressFromEnv]
                        properties:
                          listName: {type: string}
                          listLength: {type: string, pattern: "^[0-9]+$"}
                          addressFromEnv: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: triggerauthentications.keda.sh
spec:
  group: keda.sh
  scope: Namespaced
  names: {kind: TriggerAuthentication, plural: triggerauthentications}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                secretTargetRef:
                  type: array
                  items:
                    type: object
                    required: [parameter, name, key]
                    properties: {parameter: {type: string}, name: {type: string}, key: {type: string}}
