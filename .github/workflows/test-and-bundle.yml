# Runs the tests and builds the standalone bundle on each system. See docs/install.md.
name: Test and bundle

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - name: Keep the pretrained models between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ runner.os }}-${{ hashFiles('resources/pretrained.json') }}

      # The runners have no GPU, and too little disk space for torch with CUDA.
      - name: Install on Linux
        if: runner.os == 'Linux'
        run: packaging/setup.sh --dev --torch cpu
      - name: Install on macOS
        if: runner.os == 'macOS'
        run: |
          brew install ffmpeg-full espeak-ng # the tests use zimg, Xvid and libaom
          echo "$(brew --prefix ffmpeg-full)/bin" >> "$GITHUB_PATH"
          packaging/setup.sh --dev
      - name: Install on Windows
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          choco install ffmpeg --yes --no-progress
          python packaging\install.py --dev

      # The evaluation datasets and golden files are not in the repository, so their tests skip.
      - name: Lint and test
        if: runner.os != 'Windows'
        run: packaging/test.sh
      - name: Test on Windows
        if: runner.os == 'Windows'
        shell: pwsh
        env:
          OMP_NUM_THREADS: "1"
          PYTHONUTF8: "1" # the tests, unlike dvcapp, leave their files' encoding to Python
        run: .venv\Scripts\pytest -n auto --dist loadfile

  bundle:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install on Linux
        if: runner.os == 'Linux'
        run: packaging/setup.sh --torch cpu
      - name: Install on Windows and macOS
        if: runner.os != 'Linux'
        run: python packaging/install.py
      - name: Build
        env:
          PYTHON: ${{ runner.os == 'Windows' && '.venv/Scripts/python' || '.venv/bin/python' }}
        run: |
          "$PYTHON" -m pip install --constraint packaging/constraints.txt pyinstaller
          "$PYTHON" -m PyInstaller packaging/pyinstaller/dvcapp.spec
      - name: Draft the sample outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          cp "$GITHUB_WORKSPACE/resources/sample/big_buck_bunny.webm" .
          "$GITHUB_WORKSPACE/dist/dvcapp/dvcapp" analyze big_buck_bunny.webm -p sample.dvcproj \
            --model fast --device cpu | tee drafts.tsv
          test -s drafts.tsv
      # An artifact would lose the files' permissions and links, and tar keeps them.
      - name: Pack
        run: tar -czf "dvcapp-$RUNNER_OS.tar.gz" -C dist dvcapp
      - uses: actions/upload-artifact@v4
        with:
          name: dvcapp-${{ runner.os }}
          path: dvcapp-${{ runner.os }}.tar.gz
          compression-level: 0
          retention-days: 14
