package org.pgtandem.internal.pg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

class PipelineTest {
    @Test
    void aFailedSavepointUndoesItselfAlone() {
        Db db = Db.create(Servers.OLDEST_TARGET.get(), "");
        db.sql("CREATE TABLE public.t (n int PRIMARY KEY)");
        try (PgConnection connection = PgConnection.open(Endpoint.parse(Side.TARGET, db.uri(), Map.of()), "test")) {
            Pipeline pipeline = new Pipeline(connection);
            List<Long> counts = new ArrayList<>();
            String insert = "INSERT INTO public.t SELECT generate_series(?::int, ?::int)";
            pipeline.add("BEGIN");
            assertThatThrownBy(() -> pipeline.inSavepoint(() -> {
                        pipeline.add(insert, counts::add, 7, 7);
                        throw new IllegalStateException("before anything was sent");
                    }))
                    .hasMessage("before anything was sent");
            pipeline.inSavepoint(() -> {
                pipeline.add(insert, counts::add, 1, 2);
                pipeline.add("SELECT 1");
                pipeline.add(insert, counts::add, 3, 5);
            });
            assertThatThrownBy(() -> pipeline.inSavepoint(() -> pipeline.add(insert, counts::add, 5, 6)))
                    .isInstanceOf(DatabaseException.class);
            assertThatThrownBy(() -> pipeline.inSavepoint(() -> pipeline.add(
                            insert,
                            count -> {
                                throw new IllegalStateException("count " + count);
                            },
                            8,
                            9)))
                    .hasMessage("count 2");
            pipeline.add("COMMIT");
            pipeline.send();
            assertThat(counts).containsExactly(2L, 3L);
            assertThat(db.sql("SELECT array_agg(n ORDER BY n) FROM t")).isEqualTo("{1,2,3,4,5}");
        } finally {
            db.drop();
        }
    }
}
