package org.pgtandem.cli.demo;

import java.sql.SQLException;
import java.time.Duration;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.Status;

final class StreamScene implements Scene {
    @Override
    public String title() {
        return "Live changes";
    }

    @Override
    public void play(Stage stage) throws SQLException, InterruptedException {
        for (int second = 0; second < 3; second++) {
            long commits = stage.load().letRun(Duration.ofSeconds(1));
            Status status = stage.subscription().status();
            stage.print(status.state() + ": " + Units.count(commits, "transaction") + " in a second, lag "
                    + status.lag().map(Units::duration).orElse("unknown"));
        }
        stage.source().execute("INSERT INTO customers (name, email) VALUES ('Zoë Newcomer', 'zoe@example.com')");
        String time = stage.catchUp();
        long found = stage.target().queryLong("SELECT count(*) FROM customers WHERE name = 'Zoë Newcomer'");
        stage.print("Zoë signs up on the source. `pgtandem wait` returns after " + time + ",");
        stage.print("and a query for her on the target finds " + Units.count(found, "row") + ".");
    }
}
