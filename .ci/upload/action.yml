name: Upload a run of guard
description: The part of guard's action that needs another action.

inputs:
  name:
    description: The artifact's name.
  path:
    description: The run's folder.

runs:
  using: composite
  steps:
    - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      if: always()
      with:
        name: ${{ inputs.name }}
        path: ${{ inputs.path }}
