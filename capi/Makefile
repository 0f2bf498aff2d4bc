# make install PREFIX=DIR   the libraries, the header and the pkg-config file
# make check                builds the example against an installed copy, and runs it
# make bench                what accounting costs
# make header               regenerates include/tallyheap.h

PREFIX ?= /usr/local
CARGO ?= cargo
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),../target))
VERSION = $(lastword $(subst @, ,$(shell $(CARGO) pkgid -p tallyheap-capi)))
SHARED := $(if $(filter Darwin,$(shell uname -s)),dylib,so)

STAGE := $(TARGET)/capi
FLAGS = $$(PKG_CONFIG_PATH="$(STAGE)/lib/pkgconfig" pkg-config $(1) tallyheap)
STATIC = $(call FLAGS,--cflags) "$(STAGE)/lib/libtallyheap.a" -lpthread -ldl -lm
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -pedantic -Werror
SANITIZED := -std=c99 $(WARNINGS) -g -O1 -pthread -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: libraries install stage check bench header

libraries:
	$(CARGO) build --release -p tallyheap-capi --target-dir "$(TARGET)"

install: libraries
	install -d "$(DESTDIR)$(PREFIX)/include" "$(DESTDIR)$(PREFIX)/lib/pkgconfig"
	install -m 644 include/tallyheap.h "$(DESTDIR)$(PREFIX)/include"
	install -m 644 "$(TARGET)/release/libtallyheap_capi.a" "$(DESTDIR)$(PREFIX)/lib/libtallyheap.a"
	install -m 755 "$(TARGET)/release/libtallyheap_capi.$(SHARED)" "$(DESTDIR)$(PREFIX)/lib/libtallyheap.$(SHARED)"
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@VERSION@|$(VERSION)|' tallyheap.pc.in > "$(DESTDIR)$(PREFIX)/lib/pkgconfig/tallyheap.pc"

stage:
	$(MAKE) install PREFIX="$(STAGE)" DESTDIR=

check: stage
	$(CC) $(SANITIZED) example/*.c $(STATIC) -o "$(STAGE)/example-static"
	"$(STAGE)/example-static" > /dev/null
	$(CC) $(SANITIZED) example/*.c $(call FLAGS,--cflags --libs) -Wl,-rpath,"$(STAGE)/lib" -o "$(STAGE)/example-shared"
	"$(STAGE)/example-shared"
	echo 'int main() { return !tallyheap_status_message(0); }' | \
	    $(CXX) -std=c++11 $(WARNINGS) -include tallyheap.h -x c++ - -x none $(STATIC) -o "$(STAGE)/from-cxx"
	"$(STAGE)/from-cxx"
	$(CC) -std=c99 $(WARNINGS) $(call FLAGS,--cflags) -fsyntax-only bench/commit.c

bench: stage
	$(CC) -std=c99 $(WARNINGS) -O2 bench/commit.c $(STATIC) -o "$(STAGE)/commit"
	"$(STAGE)/commit"

header:
	UPDATE_HEADER=1 $(CARGO) test -p tallyheap-capi --test header
