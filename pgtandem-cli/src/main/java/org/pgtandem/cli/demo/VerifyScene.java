package org.pgtandem.cli.demo;

import java.sql.SQLException;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;

final class VerifyScene implements Scene {
    @Override
    public String title() {
        return "pgtandem verify: is the copy right?";
    }

    @Override
    public void play(Stage stage) throws SQLException {
        stage.target().execute("UPDATE customers SET name = name || ' ' WHERE id = 42");
        stage.print("One name on the target gains a trailing blank, and the customers go on shopping.");
        VerifyReport report =
                stage.subscription().verify(VerifyOptions.defaults().repairing(true));
        long rows = report.comparisons().stream()
                .filter(each -> each.subject() == org.pgtandem.model.Comparison.Subject.TABLE)
                .mapToLong(each -> each.compared())
                .sum();
        stage.print("`verify --repair` compares " + Units.count(rows, "row") + ", the schema and the sequences:");
        report.comparisons()
                .forEach(each -> each.differences()
                        .forEach(difference -> stage.print("  " + each.name() + " " + difference.key() + ": "
                                + difference.kind() + ", " + each.outcome())));
        stage.print(report.isEqual() ? "All else is equal." : "The two sides still differ.");
    }
}
