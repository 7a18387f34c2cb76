#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
set -euo pipefail

usage() {
	cat <<-END
	usage: ./build.sh [JOB]

	Installs the Debian packages that JOB lacks, builds into build/ (or
	\$UET_BUILD), and runs JOB. With no JOB it only builds.

	  demo   stock verbs programs between two processes on udp:lo
	  test   every test; plain, and under the sanitizers
	  bench  us against bare UDP, UCX and libfabric (see bench --help)
	  lint   formatting, static analysis, licence lines, layering
	  fuzz   each fuzzer for \$FUZZ_SECONDS (1200)
	  soak   200,000 simulator seeds, and the tests that take minutes
	END
}

# What each job needs beyond packages[build].
declare -A packages=(
	[build]="build-essential cmake ninja-build pkg-config
		libibverbs-dev librdmacm-dev libisal-dev libpci-dev
		libnl-route-3-dev uthash-dev libcmocka-dev"
	[demo]="python3 ibverbs-utils perftest"
	[test]="python3-pytest python3-pyverbs rdma-core
		ibverbs-utils ibverbs-providers perftest
		iproute2 nftables ethtool pandoc
		qemu-system-x86 busybox-static cpio kmod xz-utils"
	[bench]="python3 python3-matplotlib perftest ucx-utils libfabric-bin
		iproute2 nftables"
	[lint]="clang clang-format clang-tidy flake8 mypy shellcheck"
	[fuzz]="clang libclang-rt-14-dev"
)
packages[soak]=${packages[test]}

# The distribution's Python, which is the one that sees its packages.
python=/usr/bin/python3

die() {
	echo "build.sh: $*" >&2
	exit 1
}

apt_get() {
	local sudo=()

	((EUID == 0)) || sudo=(sudo)
	"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

install_packages() {
	local package missing=()

	if ! command -v dpkg-query >/dev/null; then
		echo "Not a Debian system; assuming the equivalents of: $*"
		return
	fi
	for package; do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
			grep -qx installed || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	echo "Installing: ${missing[*]}"
	# One broken source fails the update, yet the rest may be enough.
	apt_get update || true
	apt_get install -y --no-install-recommends "${missing[@]}" ||
		die "cannot install packages; as root, run: apt-get install ${missing[*]}"
}

# configure DIRECTORY [CMAKE_ARGUMENT...]
configure() {
	cmake -G Ninja -S . -B "$@" --log-level=WARNING
}

# build DIRECTORY TARGET [CMAKE_ARGUMENT...]
build() {
	configure "$1" "${@:3}" && ninja -C "$1" -k 0 "$2"
}

run_ctest() {
	ctest --test-dir "$@" --output-on-failure --no-tests=error -j "$(nproc)"
}

# The tests download a kernel for their guests, and maybe rdma-core's suite.
need_apt_lists() {
	apt-cache show linux-image-amd64 &>/dev/null || apt_get update
}

# Sets RDMA_CORE_TESTS. A minimal image drops /usr/share/doc, where they live.
find_rdma_core_tests() {
	local suite=/usr/share/doc/rdma-core/tests
	local unpacked=$UET_BUILD/rdma-core

	export RDMA_CORE_TESTS=$suite
	[ ! -e "$suite/__init__.py" ] || return 0
	RDMA_CORE_TESTS=$unpacked$suite
	[ ! -e "$RDMA_CORE_TESTS/__init__.py" ] || return 0
	mkdir -p "$unpacked" && (cd "$unpacked" &&
		apt-get -qq download python3-pyverbs &&
		dpkg -x python3-pyverbs_*.deb .)
}

prepare_tests() {
	need_apt_lists && find_rdma_core_tests
}

job_build() {
	build "$UET_BUILD" all
}

job_demo() {
	job_build
	"$python" bench/demo.py
}

job_bench() {
	job_build
	"$python" bench/bench.py "$@"
}

job_test() {
	local asan=$UET_BUILD/asan tsan=$UET_BUILD/tsan

	stage "downloads" prepare_tests
	stage "build" build "$UET_BUILD" all -DUET_WERROR=ON
	stage "ctest" run_ctest "$UET_BUILD"
	stage "build, ASan and UBSan" build "$asan" all -DUET_WERROR=ON \
		-DUET_SANITIZE=address,undefined
	stage "ctest, ASan and UBSan" run_ctest "$asan"
	stage "build, TSan" build "$tsan" threaded_tests -DUET_WERROR=ON \
		-DUET_SANITIZE=thread
	stage "ctest, TSan" run_ctest "$tsan" -L threads
	stage "pytest" "$python" -m pytest --durations=10
	finish_stages
}

job_lint() {
	configure "$UET_BUILD/lint" -DCMAKE_C_COMPILER=clang
	buildlib/lint "$UET_BUILD/lint"
}

job_fuzz() {
	local dir=$UET_BUILD/fuzz fuzzer name

	build "$dir" all -DCMAKE_C_COMPILER=clang -DUET_FUZZ=ON \
		-DUET_SANITIZE=address,undefined || die "the build failed"
	for fuzzer in "$dir"/tests/fuzz_*; do
		[ -x "$fuzzer" ] || die "the build made no fuzzer in $dir/tests"
		name=${fuzzer##*/}
		mkdir -p "$dir/corpus/$name"
		stage "$name" "$fuzzer" -max_total_time="${FUZZ_SECONDS:-1200}" \
			-len_control=0 -max_len=512 -timeout=60 -print_final_stats=1 \
			-artifact_prefix="$dir/$name-" "$dir/corpus/$name"
	done
	finish_stages
}

job_soak() {
	job_build
	stage "simulator" "$UET_BUILD/tests/uet-sim" random --seeds 200000
	stage "pytest" "$python" -m pytest -m soak
	finish_stages
}

job=${1:-build}
shift || true
case $job in
-h | --help | help)
	usage
	exit
	;;
esac
if [ -z "${packages[$job]:-}" ] || { (($#)) && [ "$job" != bench ]; }; then
	usage >&2
	exit 2
fi

source_dir=$(dirname "$(realpath "$0")")
UET_BUILD=$(realpath -m "${UET_BUILD:-$source_dir/build}")
export UET_BUILD PYTHONPATH=$source_dir/tests
cd "$source_dir"
source buildlib/stages.sh

mapfile -t needed < <(xargs -n 1 <<<"${packages[build]} ${packages[$job]}" | sort -u)
install_packages "${needed[@]}"
"job_$job" "$@"
