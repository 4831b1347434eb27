package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.pgtandem.cli.json.StatusJson;
import org.pgtandem.model.Status;

class StatusRenderingTest {
    @Test
    void textShowsProblemsFirstAndOnlyOnce() {
        assertThat(StatusText.of("Subscription", Samples.blocked())).isEqualTo("""
                Subscription  shop
                State         blocked
                Position      0/10
                Lag           1.5s, 2.0 kB
                WAL held      3.0 MB on the source
                Parked        5.0 MB on the target
                Tables        1 of 2 ready
                Sequences     1,200, read 0.4s ago
                Schema        2 steps to go
                Conflicts     1 update_missing, 1,500 delete_missing
                Waiting for   a lock held by pid 9

                error: no such row
                  source row: (id, v)=(7, new)
                  hint: Put it back.
                  table: public."B"
                  key: (id)=(7)
                  position: 0/2A
                  conflict: update_missing
                  transaction: 745, with 1 UPDATE public."B", 2 INSERT public.a

                warning: much WAL

                May differ from the source until `pgtandem verify --repair`:
                  public.a

                TABLE       STATE    ROWS COPIED    SIZE
                public."B"  blocked            5   100 B
                public.a    ready          1,200  8.0 kB

                Not streamed, and refreshed only by wait:
                  public.scratch""");
    }

    @Test
    void jsonHasEveryField() throws IOException {
        String error = """
                {"message": "no such row", "detail": null, "hint": "Put it back.", "table": "public.\\"B\\"",
                 "key": "(id)=(7)", "position": "0/2A", "conflict": {"kind": "update_missing", "xid": 745,
                 "changes": ["1 UPDATE public.\\"B\\"", "2 INSERT public.a"], "source_row": "(id, v)=(7, new)", "target_row": null}}""";
        assertJson(Samples.blocked(), """
                {"name": "shop", "state": "blocked", "reversed": false,
                 "position": "0/10", "lag_bytes": 2048, "lag_seconds": 1.5,
                 "retained_wal_bytes": 3145728, "parked_bytes": 5242880, "error": ERROR, "waiting_for": ["a lock held by pid 9"],
                 "warnings": ["much WAL"], "copied_once": ["public.scratch"], "pending_schema_steps": 2,
                 "conflicts": {"insert_exists": 0, "update_missing": 1, "unique_collision": 0, "delete_missing": 1500,
                  "constraint": 0, "permission": 0, "other": 0}, "needs_verify": ["public.a"],
                 "sequence_count": 1200, "sequence_age_seconds": 0.4, "tables": [
                  {"name": "public.a", "state": "ready", "copied_rows": 1200, "copied_fraction": 1.0,
                   "size_bytes": 8192, "error": null},
                  {"name": "public.\\"B\\"", "state": "blocked", "copied_rows": 5, "copied_fraction": 1.0,
                   "size_bytes": 100, "error": ERROR}]}""".replace("ERROR", error));
    }

    @Test
    void jsonHasNullForWhatIsUnknown() throws IOException {
        assertJson(Samples.status(Status.State.STOPPED), """
                {"name": "default", "state": "stopped", "reversed": false,
                 "position": null, "lag_bytes": null, "lag_seconds": null,
                 "retained_wal_bytes": null, "parked_bytes": 0, "error": null, "waiting_for": [], "warnings": [], "copied_once": [],
                 "conflicts": {"insert_exists": 0, "update_missing": 0, "unique_collision": 0, "delete_missing": 0,
                  "constraint": 0, "permission": 0, "other": 0}, "needs_verify": [],
                 "pending_schema_steps": 0, "sequence_count": 0, "sequence_age_seconds": null, "tables": []}""");
    }

    private static void assertJson(Status status, String expected) throws IOException {
        String json = StatusJson.of(status);
        assertThat(json).hasLineCount(1);
        assertThat(new ObjectMapper().readTree(json)).isEqualTo(new ObjectMapper().readTree(expected));
    }
}
