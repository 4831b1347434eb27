package org.pgtandem.cli.monitor;

/** An HTTP response, in UTF-8. */
record Response(int code, String type, String body) {
    static Response text(int code, String line) {
        return new Response(code, "text/plain", line + "\n");
    }

    static Response json(int code, String line) {
        return new Response(code, "application/json", line + "\n");
    }
}
