// remark: remark-has-a-line.cs:10: escape[stored-in-static]: `System.Object` escapes
// exit: 0
static class Program
{
    public static object Kept;

    static void Main()
    {
        // The next line is the tenth.
        Kept = new object();
    }
}
