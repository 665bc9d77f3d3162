/* Stands in for the Restart Manager in tests, since Wine's says that nobody has any file open.
 * It opens the file and denies writers, which the agent itself must never do: a loader's own open could fail. */
#include <windows.h>

static _Thread_local BOOL is_held;

__declspec(dllexport) DWORD WINAPI RmStartSession(DWORD *session, DWORD flags, WCHAR *key) {
  *session = 1;
  return ERROR_SUCCESS;
}

__declspec(dllexport) DWORD WINAPI RmRegisterResources(DWORD session, UINT files, LPCWSTR *names, UINT programs,
                                                       void *program_list, UINT services, LPCWSTR *service_list) {
  HANDLE file = CreateFileW(names[0], GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL, OPEN_EXISTING, 0, NULL);
  is_held = file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_SHARING_VIOLATION;
  if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
  return ERROR_SUCCESS;
}

__declspec(dllexport) DWORD WINAPI RmGetList(DWORD session, UINT *needed, UINT *room, void *list, DWORD *reasons) {
  *needed = is_held;
  return is_held ? ERROR_MORE_DATA : ERROR_SUCCESS;
}

__declspec(dllexport) DWORD WINAPI RmEndSession(DWORD session) { return ERROR_SUCCESS; }
