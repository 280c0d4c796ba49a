- config-keys:
    - smollm2-q8-cpu-llama
    - simulated-mtp
  description:
    - "Add the first curves"
  pr-link: https://github.com/your-org/your-repo/pull/1
